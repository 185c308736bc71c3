FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package nodeadm-controller

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/nodeadm-controller /nodeadm-controller
USER 65532:65532
ENTRYPOINT ["/nodeadm-controller"]

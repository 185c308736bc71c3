//! Why something that points into an old object is not rewritten.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NotRewritten {
    #[error("it selects an old kind, but nothing in these files; migrate it together with its base")]
    NoTarget,
    #[error("no one selector matches the same objects as before; point it at their new kinds and names")]
    Selector,
    #[error("no one patch gives each of its targets the same settings as before; rewrite it for the new fields")]
    Patch,
    #[error("it does not apply to the old object as that stands in these files; rewrite it for the new fields")]
    DoesNotApply,
    #[error(
        "it makes the object larger than 3 MiB or 50,000 values, or nests it over 100 deep; remove some of its copies"
    )]
    TooLarge,
    #[error("{0} has a new form, which this cannot be rewritten to with certainty; rewrite it for the new fields")]
    Field(String),
    #[error("it changes --{0}, which the list kubelet.flags may already hold; write the whole list")]
    Flag(String),
    #[error("it decides the image or cloudInit; make sure of Amazon Linux 2023 and insecureSkipSecretsManager: true")]
    Launch,
    #[error("it points a group at AWSMachineTemplate {0}, which was not migrated for that group; give it one that is")]
    MachineTemplate(String),
    #[error("it uses the name of a machine template, which now ends in -al2023; check what it should be")]
    Name,
    #[error("its template is not in these files; migrate the two together")]
    NoTemplate,
    #[error("it changes the workers or the patches of a ClusterClass; rewrite it to fit the migrated class")]
    ClassPatches,
    #[error("it reads the name or class of a group, which for the new groups ends in -nodeadm; check what it gives")]
    GroupName,
    #[error("this external patch may match only the old API group, kinds and fields; check its extension")]
    External,
    #[error("its bases include each other too often to be followed; rewrite its patches by hand")]
    TooManyBases,
}

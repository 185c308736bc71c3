//! Sizes past which input is refused.

/// EC2's limit on userdata, before base64.
pub const USERDATA_BYTES: usize = 16_384;

/// The content of all files together, decoded. Far more than could be compressed to fit.
pub const CONTENT_BYTES: usize = 1 << 20;

/// Findings kept for one spec. The first few are enough to act on.
pub const FINDINGS: usize = 200;

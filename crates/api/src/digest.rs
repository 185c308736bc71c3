//! The digest that stored names and annotations are made with. It never changes.

use sha2::{Digest, Sha256};

/// A digest of several fields, such that moving a byte from one to the next changes it.
pub fn digest_fields<T: AsRef<[u8]>>(fields: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for field in fields {
        hasher.update((field.as_ref().len() as u64).to_be_bytes());
        hasher.update(field);
    }
    hex::encode(&hasher.finalize()[..16])
}

//! Loading tickets in bulk.

pub mod load;
pub mod record;

use sha2::{Digest, Sha256};

/// Stored in the database, so it must stay the same from release to release.
fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    hasher.finalize()[..8].iter().fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}

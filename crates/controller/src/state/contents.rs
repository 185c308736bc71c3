//! The data of the Secrets and ConfigMaps in use, read once for each version.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::client::{Api, Error, Key, Kind, SecretData};
use crate::runtime::WeightedLru;

const BUDGET: usize = 8 << 20;
/// The bytes that each entry counts for beside its data.
const OVERHEAD: usize = 256;

pub type Data = Arc<BTreeMap<String, Arc<[u8]>>>;

/// The cell makes concurrent readers share one request.
type Slot = (u64, Arc<OnceCell<Data>>);

pub struct Contents(Mutex<WeightedLru<(Kind, Key), Slot>>);

impl Default for Contents {
    fn default() -> Contents {
        Contents(Mutex::new(WeightedLru::new(BUDGET)))
    }
}

impl Contents {
    /// The data at `version` or later.
    pub async fn get(&self, api: &Api, kind: Kind, key: &Key, version: u64) -> Result<Data, Error> {
        let id = (kind, key.clone());
        let cell = {
            let mut slots = self.0.lock();
            slots.get(&id).filter(|(held, _)| *held == version).map(|(_, cell)| cell).unwrap_or_else(|| {
                let cell = Arc::new(OnceCell::new());
                slots.insert(id.clone(), (version, cell.clone()), OVERHEAD);
                cell
            })
        };
        let load = async || {
            let data = read(api, kind, key).await?.ok_or(Error::Stale)?;
            let bytes: usize = data.iter().map(|(name, value)| name.len() + value.len()).sum();
            self.0.lock().insert(id.clone(), (version, cell.clone()), OVERHEAD + bytes);
            Ok(data)
        };
        cell.get_or_try_init(load).await.cloned()
    }

    pub fn retain(&self, in_use: impl Fn(Kind, &Key) -> bool) {
        self.0.lock().retain(|(kind, key)| in_use(*kind, key));
    }
}

async fn read(api: &Api, kind: Kind, key: &Key) -> Result<Option<Data>, Error> {
    let binary = |(name, value): (String, ByteString)| (name, value.0.into());
    if kind == Kind::SECRET {
        let secret: Option<SecretData> = api.get(kind, key).await?;
        return Ok(secret.map(|secret| Arc::new(secret.data.into_iter().map(binary).collect())));
    }
    let config_map: Option<ConfigMap> = api.get(kind, key).await?;
    Ok(config_map.map(|config_map| {
        let text = config_map.data.into_iter().flatten().map(|(name, value)| (name, value.into_bytes().into()));
        Arc::new(text.chain(config_map.binary_data.into_iter().flatten().map(binary)).collect())
    }))
}

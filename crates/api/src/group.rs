/// The only served API version.
pub const VERSION: &str = "v1beta2";
pub const CONFIG_KIND: &str = "NodeadmConfig";
pub const TEMPLATE_KIND: &str = "NodeadmConfigTemplate";

/// An API group that serves our two kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Group {
    /// The group that only this provider serves, so it works beside any CAPA.
    Own,
    /// The group that CAPA 2.11 and later also serve. We serve it only while such a CAPA is not installed.
    Shared,
}

impl Group {
    pub const ALL: [Group; 2] = [Group::Own, Group::Shared];

    pub const fn name(self) -> &'static str {
        match self {
            Group::Own => "nodeadm.bootstrap.cluster.x-k8s.io",
            Group::Shared => "bootstrap.cluster.x-k8s.io",
        }
    }

    pub fn from_name(name: &str) -> Option<Group> {
        Group::ALL.into_iter().find(|group| group.name() == name)
    }

    pub fn api_version(self) -> String {
        format!("{}/{VERSION}", self.name())
    }
}

//! Starts real servers on loopback and plays the parts of Cluster API and CAPA around the controller.
//!
//! Everything that is started is stopped when its value is dropped. Any failure is a panic.

pub mod api;
pub mod api_proxy;
pub mod aws;
pub mod capa;
pub mod cli;
pub mod cluster_api;
pub mod clusterctl;
pub mod containerd;
pub mod controller;
pub mod crds;
mod empty_cri;
pub mod expect;
pub mod generated;
pub mod http;
pub mod join;
pub mod judge;
pub mod kubelet;
pub mod kubelet_inputs;
pub mod launch;
pub mod managers;
pub mod manual;
pub mod network;
pub mod node;
pub mod offline;
pub mod preview;
pub mod process;
pub mod recording;
pub mod relay;
pub mod repository;
pub mod scenario;
pub mod server;
pub mod site;
pub mod strings;
pub mod tools;
pub mod tree;
pub mod tunnel;
pub mod wait;
pub mod webhook;

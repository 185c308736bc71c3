//! Tells users how things stand.

pub mod class;
pub mod events;

//! The built plugin on files alone: no server, and no other program.

mod autoscaler;
mod capacity;
mod check;
mod diff;
mod diff_page;
mod doctor;
mod examples;
mod findings;
mod fuzz;
mod iam_policy;
mod images;
mod instance_types;
mod migrate;
mod migrate_fetch;
mod migrate_imports;
mod migrate_neighbours;
mod migrate_patches;
mod migrate_property;
mod migrate_templates;
mod repositories;
mod safe_output;
mod show;
mod topology;

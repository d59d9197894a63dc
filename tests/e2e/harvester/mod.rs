//! The shipped `harvester` pipeline, against stand-ins for the controllers of a Harvester cluster.

mod bad_input;
mod charts;
mod checks;
mod cluster;
mod configuration;
mod gate;
mod nodes;
mod paths;
mod plan;
mod prerequisites;
mod rancher;
mod readiness;
mod report;
mod snapshot;
mod starting_over;
mod webhooks;

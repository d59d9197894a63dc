//! End-to-end tests. Each one has a sandbox to itself: see `docs/sandbox.md`.

mod abort;
mod api_server;
mod crashes;
mod example;
mod groups;
mod harness;
mod harvester;
mod helm;
mod helm_rehearsal;
mod history;
mod hosts;
mod journal;
mod lists;
mod mistakes;
mod once;
mod operator;
mod pods;
mod programs;
mod rancher;
mod sandbox;
mod secrets;
mod steps;
mod terminal;
mod waits;
mod workloads;
mod yaml;

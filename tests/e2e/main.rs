//! End-to-end tests. Each one has a sandbox to itself: see `docs/sandbox.md`.

mod api_server;
mod crashes;
mod example;
mod harness;
mod harvester;
mod helm;
mod history;
mod journal;
mod operator;
mod pods;
mod rancher;
mod sandbox;
mod secrets;
mod steps;
mod terminal;
mod waits;

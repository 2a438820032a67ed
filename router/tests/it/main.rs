//! The real binary in a throw-away home, in front of the stub server.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking, in its helpers too")]

mod apps;
mod arguments;
mod asking;
mod bridge;
mod call_command;
mod call_log;
mod client_habits;
mod commands;
mod config;
mod context;
mod eras;
mod filters;
mod fixed_arguments;
mod help;
mod hook;
mod http;
mod idle_servers;
mod import;
mod install;
mod install_entries;
mod install_files;
mod install_guards;
mod install_mode;
#[cfg(target_os = "linux")]
mod install_sandbox;
mod install_sharing;
#[cfg(unix)]
mod install_shell;
mod launchers;
mod library;
mod lifecycle;
mod limits;
mod login;
mod lookups;
mod masking;
mod modes;
mod passed_results;
mod policy;
mod project;
mod protocol;
mod prove;
mod prove_folder;
mod proxy_choice;
mod proxy_context;
mod proxy_http;
mod proxy_replies;
mod relay;
#[cfg(unix)]
mod released_data;
#[cfg(unix)]
mod released_home;
#[cfg(unix)]
mod released_interface;
#[cfg(unix)]
mod released_mock;
#[cfg(unix)]
mod released_scenario;
mod remote;
mod results;
mod retrieval;
#[cfg(target_os = "linux")]
mod sandbox;
mod scripted_model;
mod scripts;
mod semantic;
#[cfg(unix)]
mod server_variables;
mod setup;
#[cfg(unix)]
mod shell;
mod shortening;
mod skills;
mod surface;
mod unread_output;
mod usage;
mod validation;
#[cfg(windows)]
mod windows;

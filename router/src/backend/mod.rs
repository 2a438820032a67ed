//! The servers behind the router: each is started, listed, watched and restarted by a task of its own.

mod admission;
mod cache;
mod connection;
mod fleet;
mod handshake;
mod health;
mod host;
mod inbox;
mod member;
mod opening;
mod origin;
mod process;
mod remote;
mod subscriptions;
mod supervisor;

pub(crate) use admission::APPROVAL_RULE;
pub(crate) use connection::{CallError, Connection};
pub(crate) use fleet::{Fleet, cached_catalogue};
pub(crate) use health::Status;
pub(crate) use host::{Audience, Host, LogLevel, News, Offers};
pub(crate) use origin::{Origin, Question, Stateless};
pub(crate) use subscriptions::Subscription;

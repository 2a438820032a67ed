//! OAuth for remote servers. Only `login` involves a browser; serving uses and refreshes what that stored.

mod bearer;
mod exchange;
mod login;

pub(crate) use bearer::Bearer;
pub(crate) use login::login;

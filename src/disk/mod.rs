//! How anything is kept on disk: files of checksummed records, and replacing a file in one step.

pub(crate) mod folder;
pub(crate) mod log;
pub(crate) mod record;

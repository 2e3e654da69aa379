//! Where in the state folder one game keeps its list and its translations.
//!
//! A translation is named by numbers that its game chose, so another game must never find it. The
//! first game to save one becomes the folder's owner and keeps the files at its top. Any other is
//! a guest, with a subfolder of its own. A guest still prewarms the owner's list, but takes the
//! translations in it as plain SPIR-V, since the guest may be an installer or the same game renamed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::disk::folder::{self, Lock};

/// Starts the name of an empty file, which ends in the owner's name. No damage can change that.
const OWNER: &str = "owner-";

#[derive(Clone)]
pub(super) struct Home {
    top: PathBuf,
    /// The game's name, made fit for a file's.
    game: String,
}

impl Home {
    /// A game that gives no name has its executable's, which a patch or a move leaves as it is.
    pub fn new(top: &Path, game: Option<&str>) -> Self {
        let executable = || {
            let path = std::env::current_exe().ok();
            let path = path.or_else(|| std::env::args_os().next().map(PathBuf::from))?;
            let name = path.file_name()?.to_string_lossy().to_lowercase();
            // Linux adds the first if a patch has replaced the file since it was started.
            let name = name.trim_end_matches(" (deleted)").trim_end_matches(".exe");
            Some(name.to_owned())
        };
        let name = game.map(str::to_lowercase).or_else(executable);
        let name = name.unwrap_or_default();
        let readable = name.chars().filter(char::is_ascii_alphanumeric).take(40);
        let hash = crc32fast::hash(name.as_bytes());
        Self {
            top: top.to_owned(),
            game: format!("{}-{hash:08x}", String::from_iter(readable)),
        }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// A game becomes the owner before it writes a translation. So if this is false, the files that
    /// were opened at the top before the call hold no other game's.
    pub fn is_guest(&self) -> bool {
        folder::files_named(&self.top, OWNER).any(|owner| owner != self.mark())
    }

    /// The folder with this game's files.
    pub fn path(&self) -> PathBuf {
        match self.is_guest() {
            true => self.top.join(format!("game-{}", self.game)),
            false => self.top.clone(),
        }
    }

    /// Makes this game the owner, unless there is one.
    pub fn claim(&self, _: &Lock) -> io::Result<()> {
        if folder::files_named(&self.top, OWNER).next().is_none() {
            fs::File::create(self.mark())?.sync_all()?;
        }
        Ok(())
    }

    fn mark(&self) -> PathBuf {
        self.top.join(format!("{OWNER}{}", self.game))
    }
}

//! Where in the state folder one game keeps its list and its translations.
//!
//! A translation is named by numbers that its game chose, so another game must never find it. The
//! first game to save one becomes the folder's owner and keeps the files at its top. Any other is
//! a guest, with a subfolder of its own. A guest still prewarms the owner's list, but takes the
//! translations in it as plain SPIR-V, since the guest may be an installer or the same game renamed.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::disk::folder::{self, Lock};

/// Starts the name of an empty file, which ends in the owner's id. No damage can change that.
const OWNER: &str = "owner-";
/// Starts the name of a file that ends in a game's id, and holds the path of its executable.
const EXECUTABLE: &str = "executable-";
const LONGEST_PATH: u64 = 1 << 16;

#[derive(Clone)]
pub(super) struct Home {
    top: PathBuf,
    /// The game's name, made fit for a file's.
    name: String,
    /// `None` if the host named the game.
    executable: Option<String>,
}

impl Home {
    /// A game that gives no name has its executable's, which a patch or a move leaves as it is.
    pub fn new(top: &Path, game: Option<&str>) -> Self {
        let executable = game.is_none().then(executable);
        let file = executable
            .as_ref()
            .and_then(|path| Path::new(path).file_name());
        let name = game
            .or(file.and_then(|file| file.to_str()))
            .unwrap_or_default();
        let readable = name.chars().filter(char::is_ascii_alphanumeric).take(40);
        let hash = crc32fast::hash(name.as_bytes());
        Self {
            top: top.to_owned(),
            name: format!("{}-{hash:08x}", String::from_iter(readable)),
            executable,
        }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The game's own folder, if it is a guest. A game becomes the owner before it writes a
    /// translation. So after `None`, files that were already open at the top hold no other game's.
    pub fn guest_folder(&self) -> Option<PathBuf> {
        let (owner, id) = (self.ids(OWNER).next()?, self.id());
        (owner != id).then(|| self.top.join(format!("game-{id}")))
    }

    /// The folder with this game's files.
    pub fn path(&self) -> PathBuf {
        self.guest_folder().unwrap_or_else(|| self.top.clone())
    }

    /// Makes this game known in the folder, and its owner unless there is one.
    pub fn claim(&self, lock: &Lock) -> io::Result<()> {
        let id = self.id();
        if let Some(path) = self
            .executable
            .as_ref()
            .filter(|&it| *it != self.executable_of(&id))
        {
            let mut partial = lock.partial()?;
            partial.write_all(path.as_bytes())?;
            folder::commit(partial, &self.top.join(format!("{EXECUTABLE}{id}")))?;
        }
        if self.ids(OWNER).next().is_none() {
            fs::File::create(self.top.join(format!("{OWNER}{id}")))?.sync_all()?;
        }
        Ok(())
    }

    /// Executables of one name are different games while both exist. If the one that the folder
    /// knows is gone, this is that game in a new place.
    fn id(&self) -> String {
        let Some(executable) = &self.executable else {
            return self.name.clone();
        };
        let namesakes = self.ids(EXECUTABLE).filter(|id| id.starts_with(&self.name));
        let known = Vec::from_iter(namesakes.map(|id| (self.executable_of(&id), id)));
        let same = known.iter().find(|(path, _)| path == executable);
        let moved = || known.iter().find(|(path, _)| !Path::new(path).is_file());
        match same.or_else(moved) {
            Some((_, id)) => id.clone(),
            None => format!("{}-{}", self.name, known.len() + 1),
        }
    }

    fn ids(&self, prefix: &'static str) -> impl Iterator<Item = String> {
        let id =
            move |file: PathBuf| Some(file.file_name()?.to_str()?.strip_prefix(prefix)?.into());
        folder::files_named(&self.top, prefix).filter_map(id)
    }

    /// Empty if it is not known.
    fn executable_of(&self, id: &str) -> String {
        let file = folder::open_to_read(&self.top.join(format!("{EXECUTABLE}{id}")));
        let path = file.and_then(|file| io::read_to_string(file.take(LONGEST_PATH)));
        path.unwrap_or_default()
    }
}

fn executable() -> String {
    let path = std::env::current_exe().ok();
    let path = path.or_else(|| std::env::args_os().next().map(PathBuf::from));
    // Windows and macOS give the path as it was typed, in any case and through any link.
    let path = path.map(|path| fs::canonicalize(&path).unwrap_or(path));
    let path = path.unwrap_or_default().to_string_lossy().into_owned();
    // Linux adds this if a patch has replaced the file since it was started.
    path.trim_end_matches(" (deleted)").into()
}

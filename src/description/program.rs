//! One shader, wherever its words are.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::key::{Identity, hash_words, hash_words_v1};

/// One shader as SPIR-V. Cheap to clone; programs with equal [keys](Self::key) are the same program.
#[derive(Clone)]
pub struct Program(Arc<Inner>);

struct Inner {
    key: u64,
    /// Zero until it is first asked for.
    key_v1: AtomicU64,
    name: Option<Box<str>>,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Words(Arc<[u32]>),
    Translated(Arc<Translation>),
    /// Its key is the hash of its words.
    Stored(Arc<dyn ModuleStore>),
    /// Its key is that of the translated program that it once was.
    StoredTranslation(Arc<dyn ModuleStore>),
}

struct Translation {
    source_key: u64,
    translator_version: u64,
    translate: Box<dyn Fn() -> Result<Vec<u32>, String> + Send + Sync>,
    kept: Mutex<Option<Kept>>,
}

struct Kept {
    words: Arc<[u32]>,
    /// The translator made them in this process. Otherwise they come from a file.
    is_fresh: bool,
}

/// Holds programs that are read again whenever they are needed.
pub(crate) trait ModuleStore: Send + Sync {
    fn words(&self, key: u64, is_translation: bool) -> Result<Arc<[u32]>, String>;

    fn key_v1(&self, key: u64) -> u64;
}

impl Program {
    /// A program from SPIR-V words. Its key is a hash of them.
    pub fn new(words: impl Into<Arc<[u32]>>) -> Self {
        let words = words.into();
        Self::with_source(hash_words(&words), Source::Words(words))
    }

    /// A program from the bytes of a `.spv` file, at any alignment.
    ///
    /// # Errors
    /// If the bytes are not whole words that start with SPIR-V's magic number.
    pub fn from_bytes(bytes: &[u8]) -> std::io::Result<Self> {
        ash::util::read_spv(&mut std::io::Cursor::new(bytes)).map(Self::new)
    }

    /// A program that the host's translator makes, on a worker, when it is first needed.
    ///
    /// `source_key` names the input and `translator_version` all else that changes the output.
    /// The words are kept once made.
    pub fn translated(
        source_key: u64,
        translator_version: u64,
        translate: impl Fn() -> Result<Vec<u32>, String> + Send + Sync + 'static,
    ) -> Self {
        let translation = Translation {
            source_key,
            translator_version,
            translate: Box::new(translate),
            kept: Mutex::default(),
        };
        let key = Self::translation_key(source_key, translator_version);
        Self::with_source(key, Source::Translated(Arc::new(translation)))
    }

    pub(crate) fn translation_key(source_key: u64, translator_version: u64) -> u64 {
        Identity::of(&[source_key, translator_version]).key
    }

    pub(crate) fn stored(key: u64, is_translation: bool, store: Arc<dyn ModuleStore>) -> Self {
        match is_translation {
            true => Self::with_source(key, Source::StoredTranslation(store)),
            false => Self::with_source(key, Source::Stored(store)),
        }
    }

    fn with_source(key: u64, source: Source) -> Self {
        Self(Arc::new(Inner {
            key,
            key_v1: 0.into(),
            name: None,
            source,
        }))
    }

    /// The same program with a name for logs and traces. The name is no part of its key.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        Self(Arc::new(Inner {
            key: self.0.key,
            key_v1: 0.into(),
            name: Some(name.into()),
            source: self.0.source.clone(),
        }))
    }

    /// The name given by [`named`](Self::named).
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// The program's identity, which is the same on every machine.
    pub fn key(&self) -> u64 {
        self.0.key
    }

    /// The key that version 0.1 gave it, to find what that version stored. The first call for a
    /// stored program may read its file.
    pub(crate) fn key_v1(&self) -> u64 {
        if self.0.key_v1.load(Relaxed) == 0 {
            let old = match &self.0.source {
                Source::Words(words) => hash_words_v1(words),
                Source::Stored(store) => store.key_v1(self.0.key),
                Source::Translated(_) | Source::StoredTranslation(_) => self.0.key,
            };
            self.0.key_v1.store(old, Relaxed);
        }
        self.0.key_v1.load(Relaxed)
    }

    /// If not, its key is made of numbers that a host chose, and means nothing to another game.
    pub(crate) fn is_keyed_by_words(&self) -> bool {
        matches!(self.0.source, Source::Words(_) | Source::Stored(_))
    }

    /// The SPIR-V. Runs the translator or reads the archive if need be, with no lock held.
    ///
    /// # Errors
    /// The translator's message, or what is wrong with the archive's entry.
    pub fn words(&self) -> Result<Arc<[u32]>, String> {
        match &self.0.source {
            Source::Words(words) => Ok(words.clone()),
            Source::Stored(store) => store.words(self.0.key, false),
            Source::StoredTranslation(store) => store.words(self.0.key, true),
            Source::Translated(_) => self.kept_words().map_or_else(
                || {
                    self.translate()
                        .inspect(|words| self.keep_fresh(words.clone()))
                },
                Ok,
            ),
        }
    }

    /// Runs the translator, and keeps nothing.
    pub(crate) fn translate(&self) -> Result<Arc<[u32]>, String> {
        match &self.0.source {
            Source::Translated(translation) => Ok((translation.translate)()?.into()),
            _ => self.words(),
        }
    }

    pub(crate) fn is_translated(&self) -> bool {
        self.translation().is_some()
    }

    /// The source key and the translator's version.
    pub(crate) fn translation(&self) -> Option<(u64, u64)> {
        match &self.0.source {
            Source::Translated(made) => Some((made.source_key, made.translator_version)),
            _ => None,
        }
    }

    /// The words, if they are in memory.
    pub(crate) fn kept_words(&self) -> Option<Arc<[u32]>> {
        match &self.0.source {
            Source::Words(words) => Some(words.clone()),
            Source::Translated(translation) => {
                Some(translation.kept.lock().as_ref()?.words.clone())
            }
            Source::Stored(_) | Source::StoredTranslation(_) => None,
        }
    }

    /// Gives a translated program the words that an earlier start made, unless it has some.
    pub(crate) fn keep(&self, words: Arc<[u32]>) {
        if let Source::Translated(translation) = &self.0.source {
            let is_fresh = false;
            (translation.kept.lock()).get_or_insert(Kept { words, is_fresh });
        }
    }

    /// Gives a translated program the words that its translator made in this process.
    pub(crate) fn keep_fresh(&self, words: Arc<[u32]>) {
        if let Source::Translated(translation) = &self.0.source {
            let is_fresh = true;
            *translation.kept.lock() = Some(Kept { words, is_fresh });
        }
    }

    pub(crate) fn is_freshly_translated(&self) -> bool {
        let Source::Translated(translation) = &self.0.source else {
            return false;
        };
        (translation.kept.lock().as_ref()).is_some_and(|kept| kept.is_fresh)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "Program({:016x}, {name:?})", self.key()),
            None => write!(f, "Program({:016x})", self.key()),
        }
    }
}

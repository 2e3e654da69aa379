//! Where a program's words come from: the host's memory, one of our files, or its translator.

use std::sync::Arc;

use crate::cost::Analysis;
use crate::description::Program;
use crate::policy::{Activity, Subject, Witness};
use crate::store::Store;

/// Gets the program's words, from the saved translation if there is a sound one, and analyses them.
pub(super) fn prepare(store: &Store, program: &Program) -> Result<Analysis, String> {
    store.find_old_key(program);
    if !program.is_translated() || program.kept_words().is_some() {
        return analyse(&program.words()?);
    }
    if let Some(words) = store.saved_translation(program)
        && let Ok(analysis) = analyse(&words)
    {
        program.keep(words);
        return Ok(analysis);
    }
    translate(store, program)
}

/// The words to compile `own` with. `prepared` is its equal, which may be our copy from a file.
/// With `from_scratch`, a translation that was saved is made again.
pub(super) fn fetch(
    store: &Store,
    own: &Program,
    prepared: &Program,
    from_scratch: bool,
) -> Result<Arc<[u32]>, String> {
    if !own.is_translated() {
        let at_hand = own.kept_words().or_else(|| prepared.words().ok());
        return at_hand.map_or_else(|| own.words(), Ok);
    }
    if own.kept_words().is_none() {
        match prepared.words() {
            Ok(words) if prepared.is_freshly_translated() => own.keep_fresh(words),
            Ok(words) => own.keep(words),
            Err(_) => _ = translate(store, own)?,
        }
    }
    if from_scratch && is_from_a_file(own) {
        translate(store, own)?;
        prepared.keep_fresh(own.words()?);
    }
    own.words()
}

/// Whether the program's words are a translation from an earlier start.
pub(super) fn is_from_a_file(program: &Program) -> bool {
    program.is_translated() && !program.is_freshly_translated()
}

/// Runs the host's translator. What it makes is kept only if it is well formed.
fn translate(store: &Store, program: &Program) -> Result<Analysis, String> {
    let witness = Witness {
        subject: Subject::translation(program.key()),
        activity: Activity::Translation,
        ..Witness::default()
    };
    let words = store.journaled(witness, || program.translate())?;
    let analysis = analyse(&words)?;
    program.keep_fresh(words.clone());
    store.save_translation(program, words);
    Ok(analysis)
}

fn analyse(words: &[u32]) -> Result<Analysis, String> {
    Analysis::of(words).map_err(|error| error.to_string())
}

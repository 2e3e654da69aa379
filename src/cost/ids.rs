//! What each id of a module stands for, and the check that every id in use is defined once.

use rustc_hash::FxHashMap;
use spirv::StorageClass;

use super::error::{MAX_BOUND, SpirvError};
use super::formula::{Operator, Term};

/// The size of a type, and for a pointer that of its target.
#[derive(Clone, Copy, Default)]
pub(super) struct Type {
    pub bytes: f64,
    pub scalars: f64,
    /// Where a pointer points.
    pub storage: Option<StorageClass>,
}

impl Type {
    pub fn scalar(bytes: f64) -> Self {
        let (scalars, storage) = (1.0, None);
        Self {
            bytes,
            scalars,
            storage,
        }
    }

    /// What the type alone says of a value.
    pub fn value(self) -> Meaning {
        self.storage.map_or(Meaning::Unknown, |storage| {
            Meaning::Pointer(storage, self.scalars)
        })
    }
}

/// What is known of an id before the program runs.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Type(Type),
    /// A pointer type that is announced, and defined later.
    ForwardPointer,
    /// Instructions of this imported set only describe the source.
    DebugSet,
    /// Perhaps defined by an instruction that we cannot read.
    Assumed,
    Unknown,
    /// An integer or boolean constant.
    Known(Term),
    /// A pointer into memory of this class, to so many scalars.
    Pointer(StorageClass, f64),
    /// The present value of the variable or phi with this id, which may count a loop's trips.
    Counter(u32),
    /// A counter combined with a constant: its next value, or the test that ends its loop.
    Derived(u32, Operator, Term),
}

pub(super) struct Ids {
    bound: u32,
    /// For each id, its index in `meanings` plus one, or zero. A module may claim any bound, so
    /// `low` is no longer than the module, and `high` has the ids past it.
    low: Vec<u32>,
    high: FxHashMap<u32, u32>,
    meanings: Vec<Meaning>,
    /// Ids that were used before they were defined.
    awaited: Vec<u32>,
}

impl Ids {
    pub fn new(bound: u32, words: usize) -> Result<Self, SpirvError> {
        if bound > MAX_BOUND {
            return Err(SpirvError::BoundTooLarge(bound));
        }
        Ok(Self {
            bound,
            low: vec![0; words.min(bound as usize)],
            high: FxHashMap::default(),
            meanings: Vec::with_capacity((words / 4).min(bound as usize)),
            awaited: Vec::new(),
        })
    }

    pub fn define(&mut self, id: u32, meaning: Meaning) -> Result<(), SpirvError> {
        self.check_bound(id)?;
        match self.insert(id, meaning) {
            None | Some(Meaning::Assumed) => Ok(()),
            Some(Meaning::ForwardPointer)
                if matches!(
                    meaning,
                    Meaning::Type(Type {
                        storage: Some(_),
                        ..
                    })
                ) =>
            {
                Ok(())
            }
            Some(_) => Err(SpirvError::Redefined(id)),
        }
    }

    pub fn assume(&mut self, id: u32) {
        if self.check_bound(id).is_ok() && self.place(id).is_none() {
            self.insert(id, Meaning::Assumed);
        }
    }

    fn insert(&mut self, id: u32, meaning: Meaning) -> Option<Meaning> {
        let before = self.get(id);
        self.meanings.push(meaning);
        let place = self.meanings.len() as u32;
        match self.low.get_mut(id as usize) {
            Some(slot) => *slot = place,
            None => _ = self.high.insert(id, place),
        }
        before
    }

    fn place(&self, id: u32) -> Option<usize> {
        let place = self.low.get(id as usize).or_else(|| self.high.get(&id))?;
        (*place as usize).checked_sub(1)
    }

    pub fn get(&self, id: u32) -> Option<Meaning> {
        Some(self.meanings[self.place(id)?])
    }

    pub fn known(&self, id: u32) -> Option<Term> {
        match self.get(id)? {
            Meaning::Known(term) => Some(term),
            _ => None,
        }
    }

    /// An id that must be defined by now. Types are held to this, which rules out their cycles.
    pub fn earlier(&self, id: u32) -> Result<Meaning, SpirvError> {
        self.check_bound(id)?;
        self.get(id).ok_or(SpirvError::Undefined(id))
    }

    pub fn type_of(&self, id: u32) -> Result<Type, SpirvError> {
        Ok(match self.earlier(id)? {
            Meaning::Type(found) => found,
            Meaning::ForwardPointer => Type {
                storage: Some(StorageClass::PhysicalStorageBuffer),
                ..Type::default()
            },
            _ => Type::default(),
        })
    }

    /// Ids that must be defined by the end of the module.
    pub fn refer(&mut self, ids: &[u32]) -> Result<(), SpirvError> {
        for &id in ids {
            if self.place(id).is_none() {
                self.check_bound(id)?;
                self.awaited.push(id);
            }
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<(), SpirvError> {
        for &id in &self.awaited {
            if let Meaning::ForwardPointer = self.earlier(id)? {
                return Err(SpirvError::Undefined(id));
            }
        }
        Ok(())
    }

    fn check_bound(&self, id: u32) -> Result<(), SpirvError> {
        if (1..self.bound).contains(&id) {
            Ok(())
        } else {
            Err(SpirvError::IdOutOfBounds(id))
        }
    }
}

//! Members that name a program, a library or an object by a hash, which an archive gives meaning to.

use std::io;

use super::{Json, Node, Written, expected};
use crate::description::{
    Description, Library, Module, Object, Pass, PipelineLayout, Program, Sampler, SetLayout,
    Unreadable, YcbcrConversion,
};

/// Why a value was not written.
pub(crate) enum Unwritable {
    /// It has no stored form. The output can go on with others.
    Refused(String),
    Output(io::Error),
}

/// Finds what a hash names.
pub(crate) trait Resolve<T> {
    fn resolve(&self, hash: u64) -> Result<T, Unreadable>;
}

/// Stores a value unless it is there already, and gives the hash that names it.
pub(crate) trait Define<T> {
    fn define(&mut self, value: &T) -> Result<u64, Unwritable>;
}

macro_rules! objects {
    ($($name:ident)*) => {
        /// What JSON is read from.
        pub(crate) trait Source: Resolve<Program> + Resolve<Library> $(+ Resolve<Object<$name>>)* {}

        /// What JSON is written to.
        pub(crate) trait Sink: Define<Program> + Define<Description> $(+ Define<Object<$name>>)* {}

        $(impl Json for Object<$name> {
            fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
                match read_hash(json)? {
                    0 => Ok(Self::default()),
                    hash => source.resolve(hash),
                }
            }

            fn write(&self, sink: &mut dyn Sink) -> Written {
                let hash = if self.is_null() { 0 } else { sink.define(self)? };
                Ok(format_hash(hash).into())
            }
        })*
    };
}

objects!(Sampler SetLayout PipelineLayout Pass);

impl Json for Module {
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
        Resolve::<Program>::resolve(source, read_hash(json)?).map(Self::from)
    }

    fn write(&self, sink: &mut dyn Sink) -> Written {
        let program = self.program().ok_or_else(Unwritable::host_handle)?;
        Ok(format_hash(sink.define(program)?).into())
    }
}

impl Json for Library {
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
        source.resolve(read_hash(json)?)
    }

    fn write(&self, sink: &mut dyn Sink) -> Written {
        let library: &Description = self.get().ok_or_else(Unwritable::host_handle)?;
        Ok(format_hash(sink.define(library)?).into())
    }
}

/// A conversion has no entry of its own, and is written where it is used.
impl Json for Object<YcbcrConversion> {
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
        YcbcrConversion::read(json, source).map(Self::from)
    }

    fn write(&self, sink: &mut dyn Sink) -> Written {
        self.get().ok_or_else(Unwritable::host_handle)?.write(sink)
    }
}

impl Unwritable {
    pub fn host_handle() -> Self {
        Self::Refused("it holds a host's handle".into())
    }
}

fn read_hash(json: &Node) -> Result<u64, Unreadable> {
    json.text()
        .and_then(parse_hash)
        .ok_or_else(|| expected("a hash", json))
}

pub(crate) fn parse_hash(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

pub(crate) fn format_hash(hash: u64) -> String {
    format!("{hash:016x}")
}

//! Members that name another entry by its hash.

use serde_json::Value;

use super::container::{Name, Tag};
use super::document::{self, format_hash, parse_hash};
use super::json::{Json, Node, Sink, Written, expected};
use super::{Archive, ArchiveError, Unreadable};
use crate::description::{Module, Object, Pass, PipelineLayout, Sampler, SetLayout};

fn read_hash(json: &Node) -> Result<u64, Unreadable> {
    json.text()
        .and_then(parse_hash)
        .ok_or_else(|| expected("a hash", json))
}

impl Json for Module {
    fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
        let hash = read_hash(json)?;
        let missing = || {
            Unreadable::Damaged(document::missing(Name {
                tag: Tag::MODULE,
                hash,
            }))
        };
        archive.program(hash).map(Self::from).ok_or_else(missing)
    }

    fn write(&self, sink: &mut Sink) -> Written {
        let program = self.program().ok_or_else(holds_host_handle)?;
        sink.module(program)?;
        Ok(format_hash(program.key()).into())
    }
}

fn holds_host_handle() -> ArchiveError {
    ArchiveError::NotRecordable("it holds a host's handle".into())
}

/// An object with an entry of its own.
pub(crate) trait Stored: Into<Object<Self>> + Send + Sync + 'static {
    const TAG: Tag;

    /// The body under `member` of a document, if that member belongs to this kind.
    fn read_body(member: &str, body: &Node, archive: &Archive) -> Option<Result<Self, Unreadable>>;

    /// The document's member, and the body.
    fn write_body(&self, sink: &mut Sink) -> Result<(&'static str, Value), ArchiveError>;
}

macro_rules! stored {
    ($($name:ident: $tag:ident $member:literal,)*) => {$(
        impl Stored for $name {
            const TAG: Tag = Tag::$tag;

            fn read_body(member: &str, body: &Node, archive: &Archive) -> Option<Result<Self, Unreadable>> {
                (member == $member).then(|| Self::read(body, archive))
            }

            fn write_body(&self, sink: &mut Sink) -> Result<(&'static str, Value), ArchiveError> {
                Ok(($member, self.write(sink)?))
            }
        }
    )*};
}

stored! {
    Sampler: SAMPLER "samplers",
    SetLayout: SET_LAYOUT "setLayouts",
    PipelineLayout: PIPELINE_LAYOUT "pipelineLayouts",
}

impl Stored for Pass {
    const TAG: Tag = Tag::RENDER_PASS;

    fn read_body(member: &str, body: &Node, archive: &Archive) -> Option<Result<Self, Unreadable>> {
        match member {
            "renderPasses" => Some(Json::read(body, archive).map(Self::One)),
            "renderPasses2" => Some(Json::read(body, archive).map(Self::Two)),
            _ => None,
        }
    }

    fn write_body(&self, sink: &mut Sink) -> Result<(&'static str, Value), ArchiveError> {
        Ok(match self {
            Self::One(pass) => ("renderPasses", pass.write(sink)?),
            Self::Two(pass) => ("renderPasses2", pass.write(sink)?),
        })
    }
}

impl<T: Stored> Json for Object<T> {
    fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
        match read_hash(json)? {
            0 => Ok(Self::default()),
            hash => archive.object(hash),
        }
    }

    fn write(&self, sink: &mut Sink) -> Written {
        let name = Name {
            tag: T::TAG,
            hash: self.identity().key,
        };
        if !self.is_null() && !sink.has_seen(name) {
            let (member, body) = self.get().ok_or_else(holds_host_handle)?.write_body(sink)?;
            sink.entry(name, || Ok(document::wrap(member, name.hash, body)))?;
        }
        Ok(format_hash(name.hash).into())
    }
}

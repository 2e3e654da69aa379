//! The entries of layouts, samplers and render passes.

use serde_json::Value;

use super::Unreadable;
use super::container::Tag;
use crate::description::json::{Json, Node, Sink, Source, Unwritable};
use crate::description::{Object, Pass, PipelineLayout, Sampler, SetLayout};

/// An object with an entry of its own.
pub(super) trait Stored: Into<Object<Self>> + Send + Sync + 'static {
    const TAG: Tag;

    /// The body under `member` of a document, if that member belongs to this kind.
    fn read_body(
        member: &str,
        body: &Node,
        source: &dyn Source,
    ) -> Option<Result<Self, Unreadable>>;

    /// The document's member, and the body.
    fn write_body(&self, sink: &mut dyn Sink) -> Result<(&'static str, Value), Unwritable>;
}

macro_rules! stored {
    ($($name:ident: $tag:ident $member:literal,)*) => {$(
        impl Stored for $name {
            const TAG: Tag = Tag::$tag;

            fn read_body(member: &str, body: &Node, source: &dyn Source) -> Option<Result<Self, Unreadable>> {
                (member == $member).then(|| Self::read(body, source))
            }

            fn write_body(&self, sink: &mut dyn Sink) -> Result<(&'static str, Value), Unwritable> {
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

    fn read_body(
        member: &str,
        body: &Node,
        source: &dyn Source,
    ) -> Option<Result<Self, Unreadable>> {
        match member {
            "renderPasses" => Some(Json::read(body, source).map(Self::One)),
            "renderPasses2" => Some(Json::read(body, source).map(Self::Two)),
            _ => None,
        }
    }

    fn write_body(&self, sink: &mut dyn Sink) -> Result<(&'static str, Value), Unwritable> {
        Ok(match self {
            Self::One(pass) => ("renderPasses", pass.write(sink)?),
            Self::Two(pass) => ("renderPasses2", pass.write(sink)?),
        })
    }
}

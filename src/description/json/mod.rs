//! Descriptions as Fossilize's JSON. The structures' declarations call the macros here.

mod node;
mod reference;

use std::borrow::Cow;
use std::ffi::{CStr, CString};

use ash::vk;
use base64::prelude::{BASE64_STANDARD, Engine};
pub(crate) use serde_json::{Map, Value};

use super::member::entry_point;
use super::{BorderColor, Components, Unreadable};
pub(crate) use node::Node;
pub(crate) use reference::{Define, Resolve, Sink, Source, Unwritable, format_hash, parse_hash};

pub(crate) type Written = Result<Value, Unwritable>;

/// A value with a JSON form. Null stands for an absent member, both ways.
pub(crate) trait Json: Sized {
    /// Reads the objects that `json` names from `source`.
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable>;

    /// Writes the objects that `self` names to `sink`.
    fn write(&self, sink: &mut dyn Sink) -> Written;
}

pub(crate) fn expected(what: &str, json: &Node) -> Unreadable {
    Unreadable::Damaged(if json.is_null() {
        "missing".into()
    } else {
        format!("not {what}")
    })
}

/// With no name, the value's members stand among those of `json`.
pub(crate) fn read_member<T: Json>(
    json: &Node,
    name: &str,
    source: &dyn Source,
) -> Result<T, Unreadable> {
    if name.is_empty() {
        return T::read(json, source);
    }
    T::read(&json[name], source).map_err(|error| match error {
        Unreadable::Damaged(reason) => Unreadable::Damaged(format!("{name}: {reason}")),
        unsupported => unsupported,
    })
}

pub(crate) fn check_count(json: &Node, name: &str, length: usize) -> Result<(), Unreadable> {
    if json[name].integer() == Some(length) {
        return Ok(());
    }
    Err(Unreadable::Damaged(format!(
        "{name} is not {length}, the length of its array"
    )))
}

pub(crate) fn put(object: &mut Map<String, Value>, name: &str, value: Value) {
    match value {
        Value::Null => {}
        Value::Object(members) if name.is_empty() => object.extend(members),
        value => _ = object.insert(name.into(), value),
    }
}

/// The `sType` in an archive, where a conversion's create info stands in for its handle.
pub(crate) const fn stored_type(kind: vk::StructureType) -> vk::StructureType {
    match kind {
        vk::StructureType::SAMPLER_YCBCR_CONVERSION_INFO => {
            vk::StructureType::SAMPLER_YCBCR_CONVERSION_CREATE_INFO
        }
        other => other,
    }
}

/// A field's name in camel case, worked out while compiling.
pub(crate) struct CamelCase([u8; 64], usize);

impl CamelCase {
    pub const fn of(snake: &str) -> Self {
        let (snake, mut camel, mut at) = (snake.as_bytes(), Self([0; 64], 0), 0);
        while at < snake.len() {
            if snake[at] != b'_' {
                let starts_word = at > 0 && snake[at - 1] == b'_';
                camel.0[camel.1] = if starts_word {
                    snake[at].to_ascii_uppercase()
                } else {
                    snake[at]
                };
                camel.1 += 1;
            }
            at += 1;
        }
        camel
    }

    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.0.split_at(self.1).0) {
            Ok(name) => name,
            Err(_) => "",
        }
    }
}

macro_rules! member_name {
    (next) => {
        "pNext"
    };
    ($field:ident $json:literal) => {
        $json
    };
    ($field:ident) => {{
        const CAMEL: $crate::description::json::CamelCase =
            $crate::description::json::CamelCase::of(stringify!($field));
        const { CAMEL.as_str() }
    }};
}

macro_rules! json_structure {
    // Dynamic sample locations and shading rates are recorded without their members.
    (SampleGrid { $($field:ident,)* }) => {
        $crate::description::json::json_structure!(self::SampleGrid { $($field,)* }
            default without "sampleLocationsPerPixel" typed SAMPLE_LOCATIONS_INFO_EXT);
    };
    (FragmentShadingRate { $($field:ident,)* }) => {
        $crate::description::json::json_structure!(self::FragmentShadingRate { $($field,)* } default without "fragmentSize");
    };
    // The one structure that Fossilize writes as a bare array.
    (DescriptorTypes { $field:ident, }) => {
        $crate::description::json::json_wrapper!(DescriptorTypes.$field);
    };
    ($name:ty { $($field:ident $(as $json:literal)? $(counted $count:literal)?,)* }
     $(default without $optional:literal)? $(typed $kind:ident)?) => {
        const _: () = {
            use $crate::description::json::{self, Json, Map, Node, Sink, Source, Written, member_name};
            use $crate::description::Unreadable;

            impl Json for $name {
                fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
                    $(if json[$optional].is_null() {
                        return Ok(Self::default());
                    })?
                    if !matches!(json, Node::Object(_)) {
                        return Err(json::expected("an object", json));
                    }
                    let read = Self {
                        $($field: json::read_member(json, member_name!($field $($json)?), source)?,)*
                    };
                    $($(json::check_count(json, $count, read.$field.len())?;)?)*
                    Ok(read)
                }

                fn write(&self, sink: &mut dyn Sink) -> Written {
                    let mut object = Map::new();
                    $(
                        json::put(&mut object, member_name!($field $($json)?), self.$field.write(sink)?);
                        $(json::put(&mut object, $count, self.$field.len().into());)?
                    )*
                    $(json::put(&mut object, "sType", ash::vk::StructureType::$kind.write(sink)?);)?
                    Ok(object.into())
                }
            }
        };
    };
}

/// A structure of one array, written as that array.
macro_rules! json_wrapper {
    ($name:ident.$field:tt) => {
        const _: () = {
            use $crate::description::Unreadable;
            use $crate::description::json::{Json, Node, Sink, Source, Written, write_array};

            impl Json for $name {
                fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
                    Ok(Self {
                        $field: Json::read(json, source)?,
                    })
                }

                fn write(&self, sink: &mut dyn Sink) -> Written {
                    write_array(&self.$field, sink)
                }
            }
        };
    };
}

macro_rules! json_number {
    ($name:ty) => {
        const _: () = {
            use $crate::description::Unreadable;
            use $crate::description::json::{Json, Node, Sink, Source, Written};

            impl Json for $name {
                fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
                    Json::read(json, source).map(Self::from_raw)
                }

                fn write(&self, sink: &mut dyn Sink) -> Written {
                    self.as_raw().write(sink)
                }
            }
        };
    };
}

macro_rules! json_extensions {
    ($($name:ident)*) => {
        const _: () = {
            use $crate::description::json::{Json, Node, Sink, Source, Written, read_member, stored_type};

            impl Json for Extension {
                fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
                    let kind: vk::StructureType = read_member(json, "sType", source)?;
                    $(if kind == const { stored_type(<$name as Member>::Raw::STRUCTURE_TYPE) } {
                        return $name::read(json, source).map(Self::$name);
                    })*
                    Err(left_out::refusal(kind))
                }

                fn write(&self, sink: &mut dyn Sink) -> Written {
                    let mut json = match self {
                        $(Self::$name(structure) => structure.write(sink)?,)*
                    };
                    json["sType"] = stored_type(self.structure_type()).write(sink)?;
                    Ok(json)
                }
            }
        };
    };
}

pub(crate) use {json_extensions, json_number, json_structure, json_wrapper, member_name};

/// A value that names no object.
macro_rules! scalar {
    ($type:ty, $what:literal, |$json:ident| $read:expr, |$value:ident| $write:expr) => {
        impl Json for $type {
            fn read($json: &Node, _: &dyn Source) -> Result<Self, Unreadable> {
                $read.ok_or_else(|| expected($what, $json))
            }

            fn write(&self, _: &mut dyn Sink) -> Written {
                let $value = self;
                Ok($write.into())
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        scalar!($type, "an integer in range", |json| json.integer(), |value| *value);
    )*};
}

integers!(u16 u32 u64 usize i32);
scalar!(
    bool,
    "0 or 1",
    |json| json.integer().map(|number: u32| number != 0),
    |value| u32::from(*value)
);
// JSON has no infinity, but 1e39 rounds to it.
scalar!(
    f32,
    "a number",
    |json| json.float(),
    |value| if value.is_nan() {
        0.0
    } else {
        f64::from(*value).clamp(-1e39, 1e39)
    }
);
scalar!(
    Vec<u8>,
    "base64",
    |json| json
        .text()
        .and_then(|text| BASE64_STANDARD.decode(text).ok()),
    |bytes| BASE64_STANDARD.encode(bytes)
);
scalar!(
    Cow<'static, CStr>,
    "a name",
    |json| json
        .text()
        .and_then(|text| CString::new(text).ok())
        .map(|name| entry_point(&name)),
    |name| name
        .to_str()
        .map_err(|_| Unwritable::Refused("an entry point is not UTF-8".into()))?
);
json_wrapper!(BorderColor.0);
json_wrapper!(Components.0);

impl Json for vk::Rect2D {
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
        let (x, y) = (
            read_member(json, "x", source)?,
            read_member(json, "y", source)?,
        );
        Ok(Self {
            offset: vk::Offset2D { x, y },
            extent: Json::read(json, source)?,
        })
    }

    fn write(&self, sink: &mut dyn Sink) -> Written {
        let mut json = self.extent.write(sink)?;
        (json["x"], json["y"]) = (self.offset.x.into(), self.offset.y.into());
        Ok(json)
    }
}

impl<T: Json> Json for Option<T> {
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
        (!json.is_null()).then(|| T::read(json, source)).transpose()
    }

    fn write(&self, sink: &mut dyn Sink) -> Written {
        self.as_ref()
            .map_or(Ok(Value::Null), |value| value.write(sink))
    }
}

impl<T: Json> Json for Box<T> {
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
        T::read(json, source).map(Box::new)
    }

    fn write(&self, sink: &mut dyn Sink) -> Written {
        T::write(self, sink)
    }
}

impl<T: Json> Json for Vec<T> {
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
        let items = match json {
            Node::Null => &[][..],
            Node::Array(items) => items,
            _ => return Err(expected("an array", json)),
        };
        let mut read = items
            .iter()
            .map(|item| T::read(item, source))
            .collect::<Result<Self, _>>()?;
        read.shrink_to_fit();
        Ok(read)
    }

    fn write(&self, sink: &mut dyn Sink) -> Written {
        if self.is_empty() {
            Ok(Value::Null)
        } else {
            write_array(self, sink)
        }
    }
}

impl<T: Json, const N: usize> Json for [T; N] {
    fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
        let items = Vec::read(json, source)?;
        items
            .try_into()
            .map_err(|_| expected(&format!("an array of {N}"), json))
    }

    fn write(&self, sink: &mut dyn Sink) -> Written {
        write_array(self, sink)
    }
}

pub(crate) fn write_array<T: Json>(items: &[T], sink: &mut dyn Sink) -> Written {
    items.iter().map(|item| item.write(sink)).collect()
}

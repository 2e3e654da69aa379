//! Descriptions as Fossilize's JSON. The structures' declarations call the macros here.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::io::Write;

use ash::vk;
use base64::prelude::{BASE64_STANDARD, Engine};
pub(crate) use serde_json::{Map, Value};

pub(crate) use super::node::Node;
use super::{Archive, ArchiveError, Unreadable, Writer};
use crate::description::BorderColor;
use crate::description::member::entry_point;

pub(crate) type Sink<'a> = Writer<dyn Write + 'a>;
pub(crate) type Written = Result<Value, ArchiveError>;

/// A value with a JSON form. Null stands for an absent member, both ways.
pub(crate) trait Json: Sized {
    /// Reads the objects that `json` names from `archive`.
    fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable>;

    /// Writes the objects that `self` names to `sink`.
    fn write(&self, sink: &mut Sink) -> Written;
}

pub(crate) fn expected(what: &str, json: &Node) -> Unreadable {
    Unreadable::Damaged(if json.is_null() {
        "missing".into()
    } else {
        format!("not {what}")
    })
}

pub(crate) fn read_member<T: Json>(
    json: &Node,
    name: &str,
    archive: &Archive,
) -> Result<T, Unreadable> {
    T::read(&json[name], archive).map_err(|error| match error {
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
    if !value.is_null() {
        object.insert(name.into(), value);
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
        const CAMEL: $crate::archive::json::CamelCase =
            $crate::archive::json::CamelCase::of(stringify!($field));
        const { CAMEL.as_str() }
    }};
}

macro_rules! json_structure {
    // Dynamic sample locations and shading rates are recorded without their members.
    (SampleGrid { $($field:ident,)* }) => {
        $crate::archive::json_structure!(self::SampleGrid { $($field,)* }
            default without "sampleLocationsPerPixel" typed SAMPLE_LOCATIONS_INFO_EXT);
    };
    (FragmentShadingRate { $($field:ident,)* }) => {
        $crate::archive::json_structure!(self::FragmentShadingRate { $($field,)* } default without "fragmentSize");
    };
    // The one structure that Fossilize writes as a bare array.
    (DescriptorTypes { $field:ident, }) => {
        $crate::archive::json::json_wrapper!(DescriptorTypes.$field);
    };
    ($name:ty { $($field:ident $(as $json:literal)? $(counted $count:literal)?,)* }
     $(default without $optional:literal)? $(typed $kind:ident)?) => {
        const _: () = {
            use $crate::archive::json::{self, Json, Map, Node, Sink, Written, member_name};
            use $crate::archive::{Archive, Unreadable};

            impl Json for $name {
                fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
                    $(if json[$optional].is_null() {
                        return Ok(Self::default());
                    })?
                    if !matches!(json, Node::Object(_)) {
                        return Err(json::expected("an object", json));
                    }
                    let read = Self {
                        $($field: json::read_member(json, member_name!($field $($json)?), archive)?,)*
                    };
                    $($(json::check_count(json, $count, read.$field.len())?;)?)*
                    Ok(read)
                }

                fn write(&self, sink: &mut Sink) -> Written {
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
            use $crate::archive::json::{Json, Node, Sink, Written, write_array};
            use $crate::archive::{Archive, Unreadable};

            impl Json for $name {
                fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
                    Ok(Self {
                        $field: Json::read(json, archive)?,
                    })
                }

                fn write(&self, sink: &mut Sink) -> Written {
                    write_array(&self.$field, sink)
                }
            }
        };
    };
}

macro_rules! json_number {
    ($name:ty) => {
        const _: () = {
            use $crate::archive::json::{Json, Node, Sink, Written};
            use $crate::archive::{Archive, Unreadable};

            impl Json for $name {
                fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
                    Json::read(json, archive).map(Self::from_raw)
                }

                fn write(&self, sink: &mut Sink) -> Written {
                    self.as_raw().write(sink)
                }
            }
        };
    };
}

macro_rules! json_extensions {
    ($($name:ident)*) => {
        const _: () = {
            use $crate::archive::Archive;
            use $crate::archive::json::{Json, Node, Sink, Written, read_member};

            impl Json for Extension {
                fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
                    let kind: vk::StructureType = read_member(json, "sType", archive)?;
                    $(if kind == <$name as Member>::Raw::STRUCTURE_TYPE {
                        return $name::read(json, archive).map(Self::$name);
                    })*
                    Err(unknown(kind))
                }

                fn write(&self, sink: &mut Sink) -> Written {
                    let mut json = match self {
                        $(Self::$name(structure) => structure.write(sink)?,)*
                    };
                    json["sType"] = self.structure_type().write(sink)?;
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
            fn read($json: &Node, _: &Archive) -> Result<Self, Unreadable> {
                $read.ok_or_else(|| expected($what, $json))
            }

            fn write(&self, _: &mut Sink) -> Written {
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
        .map_err(|_| ArchiveError::NotRecordable("an entry point is not UTF-8".into()))?
);
json_wrapper!(BorderColor.0);

impl Json for vk::Rect2D {
    fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
        let (x, y) = (
            read_member(json, "x", archive)?,
            read_member(json, "y", archive)?,
        );
        Ok(Self {
            offset: vk::Offset2D { x, y },
            extent: Json::read(json, archive)?,
        })
    }

    fn write(&self, sink: &mut Sink) -> Written {
        let mut json = self.extent.write(sink)?;
        (json["x"], json["y"]) = (self.offset.x.into(), self.offset.y.into());
        Ok(json)
    }
}

impl<T: Json> Json for Option<T> {
    fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
        (!json.is_null())
            .then(|| T::read(json, archive))
            .transpose()
    }

    fn write(&self, sink: &mut Sink) -> Written {
        self.as_ref()
            .map_or(Ok(Value::Null), |value| value.write(sink))
    }
}

impl<T: Json> Json for Box<T> {
    fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
        T::read(json, archive).map(Box::new)
    }

    fn write(&self, sink: &mut Sink) -> Written {
        T::write(self, sink)
    }
}

impl<T: Json> Json for Vec<T> {
    fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
        let items = match json {
            Node::Null => &[][..],
            Node::Array(items) => items,
            _ => return Err(expected("an array", json)),
        };
        let mut read = items
            .iter()
            .map(|item| T::read(item, archive))
            .collect::<Result<Self, _>>()?;
        read.shrink_to_fit();
        Ok(read)
    }

    fn write(&self, sink: &mut Sink) -> Written {
        if self.is_empty() {
            Ok(Value::Null)
        } else {
            write_array(self, sink)
        }
    }
}

impl<T: Json, const N: usize> Json for [T; N] {
    fn read(json: &Node, archive: &Archive) -> Result<Self, Unreadable> {
        let items = Vec::read(json, archive)?;
        items
            .try_into()
            .map_err(|_| expected(&format!("an array of {N}"), json))
    }

    fn write(&self, sink: &mut Sink) -> Written {
        write_array(self, sink)
    }
}

pub(crate) fn write_array<T: Json>(items: &[T], sink: &mut Sink) -> Written {
    items.iter().map(|item| item.write(sink)).collect()
}

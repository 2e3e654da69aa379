//! A parsed JSON value that borrows its text.
//!
//! `serde_json::Value` allocates for every member name, which was most of the time it took to read
//! a pipeline.

use std::borrow::Cow;
use std::fmt;
use std::ops::Index;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// Room for this many members is made at once.
const USUAL_MEMBERS: usize = 12;

pub(crate) enum Node<'a> {
    /// Also a member that is absent.
    Null,
    /// Archives have no use for one.
    Bool,
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    Text(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl<'a> Node<'a> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn integer<T: TryFrom<u64> + TryFrom<i64>>(&self) -> Option<T> {
        match *self {
            Self::Unsigned(number) => number.try_into().ok(),
            Self::Negative(number) => number.try_into().ok(),
            _ => None,
        }
    }

    pub fn float(&self) -> Option<f32> {
        match *self {
            Self::Unsigned(number) => Some(number as f32),
            Self::Negative(number) => Some(number as f32),
            Self::Float(number) => Some(number as f32),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// None, unless this is an object.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = match self {
            Self::Object(members) => &members[..],
            _ => &[],
        };
        members.iter().map(|(name, value)| (&**name, value))
    }
}

impl Index<&str> for Node<'_> {
    type Output = Self;

    fn index(&self, name: &str) -> &Self {
        let found = self.members().find(|(other, _)| *other == name);
        found.map_or(const { &Node::Null }, |(_, value)| value)
    }
}

impl<'a> Deserialize<'a> for Node<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

/// Borrows a member's name unless it has escapes.
#[derive(serde::Deserialize)]
struct MemberName<'a>(#[serde(borrow)] Cow<'a, str>);

struct AnyValue;

impl<'a> Visitor<'a> for AnyValue {
    type Value = Node<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node<'a>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Node<'a>, E> {
        Ok(Node::Bool)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node<'a>, E> {
        Ok(Node::Unsigned(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node<'a>, E> {
        Ok(Node::Negative(number))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node<'a>, E> {
        Ok(Node::Float(number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Node<'a>, E> {
        Ok(Node::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'a>, E> {
        Ok(Node::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut source: A) -> Result<Node<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element()? {
            items.push(item);
        }
        Ok(Node::Array(items))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut source: A) -> Result<Node<'a>, A::Error> {
        let mut members = Vec::new();
        while let Some((MemberName(name), value)) = source.next_entry()? {
            if members.is_empty() {
                members.reserve_exact(USUAL_MEMBERS);
            }
            members.push((name, value));
        }
        // In a host that turns on serde_json's `arbitrary_precision`, floats arrive like this.
        if let [(name, Node::Text(digits))] = &members[..]
            && name == "$serde_json::private::Number"
        {
            return Ok(digits.parse().map_or(Node::Null, Node::Float));
        }
        Ok(Node::Object(members))
    }
}

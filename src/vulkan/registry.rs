//! What each Vulkan version and extension brings, from `registry.tsv`.
//!
//! | Row | Columns |
//! |---|---|
//! | `features` | `sType`, needs, the version whose own structure replaces it, fields |
//! | `extension` | name of a device extension, needs |
//! | `spirv` | name of a SPIR-V extension, needs |
//! | `value` | enumeration, number, name (none in Vulkan 1.0), needs |
//!
//! Needs are written as in Khronos' registry: versions, extensions and features, joined by `+`
//! (and) and `,` (or), read from left to right, with parentheses.

use std::sync::LazyLock;

use ash::vk;
use rustc_hash::FxHashMap;

pub(super) static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::parse);

#[derive(Default)]
pub(super) struct Registry {
    pub feature_structures: Vec<FeatureStructure>,
    pub extensions: FxHashMap<&'static str, &'static str>,
    pub spirv_extensions: FxHashMap<&'static str, &'static str>,
    /// SPIR-V capabilities, and the values of the enumerations that pipelines hold.
    pub values: FxHashMap<(&'static str, u64), Value>,
    /// The part of `values` that nearly every check ends at, small enough to stay in the cache.
    everywhere: FxHashMap<&'static str, Everywhere>,
}

/// A structure that holds nothing but `sType`, `pNext` and one `VkBool32` for each field.
pub(super) struct FeatureStructure {
    pub s_type: vk::StructureType,
    pub needs: &'static str,
    pub replaced_in: &'static str,
    fields: &'static str,
}

impl FeatureStructure {
    pub fn fields(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.fields.split(',')
    }
}

/// The values of an enumeration that every device has.
#[derive(Clone, Copy, Default)]
pub(super) struct Everywhere {
    /// As flags.
    pub bits: u64,
    /// Bit `n` stands for the number `n`, up to 127.
    numbers: u128,
}

impl Everywhere {
    fn add(&mut self, number: u64) {
        self.bits |= if number.is_power_of_two() { number } else { 0 };
        self.numbers |= if number < 128 { 1 << number } else { 0 };
    }

    pub fn has(self, number: u64) -> bool {
        number < 128 && self.numbers >> number & 1 == 1
    }
}

pub(super) struct Value {
    pub name: &'static str,
    pub needs: &'static str,
}

impl Registry {
    pub fn everywhere(&self, enumeration: &str) -> Everywhere {
        self.everywhere
            .get(enumeration)
            .copied()
            .unwrap_or_default()
    }

    fn parse() -> Self {
        let mut registry = Self::default();
        for row in include_str!("registry.tsv").lines() {
            registry.add(row.split('\t'));
        }
        registry
    }

    fn add(&mut self, mut columns: impl Iterator<Item = &'static str>) -> Option<()> {
        let mut next = || columns.next();
        match next()? {
            "features" => self.feature_structures.push(FeatureStructure {
                s_type: vk::StructureType::from_raw(next()?.parse().ok()?),
                needs: next()?,
                replaced_in: next()?,
                fields: next()?,
            }),
            "extension" => _ = self.extensions.insert(next()?, next()?),
            "spirv" => _ = self.spirv_extensions.insert(next()?, next()?),
            "value" => {
                let (enumeration, number) = (next()?, next()?.parse().ok()?);
                let (name, needs) = (next()?, next()?);
                if needs == "VK_VERSION_1_0" {
                    self.everywhere.entry(enumeration).or_default().add(number);
                }
                self.values
                    .insert((enumeration, number), Value { name, needs });
            }
            _ => {}
        }
        Some(())
    }
}

/// Whether `needs` are met by a device that has the names for which `has` is true.
pub(super) fn are_met(mut needs: &str, has: &impl Fn(&str) -> bool) -> bool {
    expression(&mut needs, has)
}

/// Evaluates up to the end or a closing parenthesis, and takes what it read off `rest`.
fn expression(rest: &mut &str, has: &impl Fn(&str) -> bool) -> bool {
    let mut met = operand(rest, has);
    while let Some((operator, after)) = rest.split_at_checked(1) {
        *rest = after;
        match operator {
            "+" => met &= operand(rest, has),
            "," => met |= operand(rest, has),
            _ => break,
        }
    }
    met
}

fn operand(rest: &mut &str, has: &impl Fn(&str) -> bool) -> bool {
    if let Some(inside) = rest.strip_prefix('(') {
        *rest = inside;
        return expression(rest, has);
    }
    let (name, after) = rest.split_at(rest.find(['+', ',', ')']).unwrap_or(rest.len()));
    *rest = after;
    has(name)
}

/// `needs` as a person would say them.
pub(super) fn in_words(needs: &str) -> String {
    let only_group = needs
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let needs = only_group
        .filter(|inside| !inside.contains("),("))
        .unwrap_or(needs);
    let needs = needs.replace('+', " and ").replace(',', " or ");
    needs.replace("VK_VERSION_1_", "Vulkan 1.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needs_are_read_from_left_to_right_with_groups() {
        let has = |name: &str| name.starts_with('y');
        for (needs, met) in [
            ("y", true),
            ("n", false),
            ("y+n", false),
            ("n,y", true),
            ("y,y+n", false),
            ("y,(y+n)", true),
            ("(n+(y,y)),(y+(n,y))", true),
            ("(y+(n,n)),n", false),
        ] {
            assert_eq!(are_met(needs, &has), met, "{needs}");
        }
        assert_eq!(
            in_words("(a+(VK_VERSION_1_2,b))"),
            "a and (Vulkan 1.2 or b)"
        );
        assert_eq!(in_words("(a+b),(c+d)"), "(a and b) or (c and d)");
    }

    #[test]
    fn every_row_is_read() {
        let rows = include_str!("registry.tsv")
            .lines()
            .filter(|row| !row.starts_with('#'));
        let Registry {
            feature_structures,
            extensions,
            spirv_extensions,
            values,
            ..
        } = &*REGISTRY;
        let read = feature_structures.len() + extensions.len() + spirv_extensions.len();
        assert_eq!(read + values.len(), rows.count());
    }

    /// ash is generated from the same registry by other code, so it is a second opinion.
    #[test]
    fn the_table_agrees_with_ash() {
        let mut compared = 0;
        for (&(enumeration, number), value) in &REGISTRY.values {
            let ash_name = match enumeration {
                "VkDynamicState" => format!("{:?}", vk::DynamicState::from_raw(number as i32)),
                "VkStructureType" => format!("{:?}", vk::StructureType::from_raw(number as i32)),
                _ => continue,
            };
            if ash_name != number.to_string() && !value.name.is_empty() {
                let untagged = ash_name
                    .rsplit_once('_')
                    .map_or(&*ash_name, |(stem, _)| stem);
                assert!(
                    value.name.contains(untagged),
                    "{} is {ash_name}",
                    value.name
                );
                compared += 1;
            }
        }
        assert!(compared > 100);

        let s_type = vk::PhysicalDeviceVulkan12Features::default().s_type;
        let structure = REGISTRY
            .feature_structures
            .iter()
            .find(|s| s.s_type == s_type)
            .unwrap();
        let index = structure
            .fields()
            .position(|field| field == "bufferDeviceAddress")
            .unwrap();
        assert_eq!(
            size_of::<vk::BaseOutStructure>() + 4 * index,
            std::mem::offset_of!(vk::PhysicalDeviceVulkan12Features, buffer_device_address)
        );
    }
}

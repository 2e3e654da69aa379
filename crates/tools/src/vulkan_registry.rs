//! Derives the table of what each Vulkan version and extension brings from Khronos' registry:
//!
//! `vulkan_registry vk.xml src/vulkan/registry.tsv`

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use roxmltree::{Document, Node};

/// The enumerations whose values a pipeline can hold.
const ENUMERATIONS: &str = "VkAccessFlagBits VkAttachmentLoadOp VkAttachmentStoreOp \
    VkBlendFactor VkBlendOp VkCompareOp VkPrimitiveTopology VkSampleCountFlagBits \
    VkBorderColor VkDependencyFlagBits VkDescriptorSetLayoutCreateFlagBits VkDescriptorType \
    VkDynamicState VkFilter VkFormat VkImageLayout VkPipelineColorBlendStateCreateFlagBits \
    VkPipelineCreateFlagBits VkPipelineCreateFlagBits2 VkPipelineDepthStencilStateCreateFlagBits \
    VkPipelineLayoutCreateFlagBits VkPipelineShaderStageCreateFlagBits VkPipelineStageFlagBits \
    VkPolygonMode VkRenderPassCreateFlagBits VkSamplerAddressMode VkSamplerCreateFlagBits \
    VkStructureType VkSubpassDescriptionFlagBits VkChromaLocation VkComponentSwizzle \
    VkSamplerYcbcrModelConversion VkSamplerYcbcrRange";

/// Structures that extend one whose name starts like this can be part of a pipeline.
const EXTENDED: &str = "VkAttachmentDescription VkAttachmentReference VkComputePipelineCreateInfo \
    VkDescriptorSetLayoutCreateInfo VkGraphicsPipelineCreateInfo VkPipeline VkRenderPassCreateInfo \
    VkSamplerCreateInfo VkSubpassDependency VkSubpassDescription VkDescriptorSetAndBindingMapping \
    VkRayTracingPipelineCreateInfoKHR VkRayTracingPipelineInterface VkRayTracingShaderGroup \
    VkSamplerYcbcrConversionCreateInfo VkShaderModuleCreateInfo";

fn main() -> tools::Result {
    let [_, from, to] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: vulkan_registry VK.XML TABLE.TSV".into());
    };
    let xml = std::fs::read_to_string(from)?;
    Ok(std::fs::write(to, table(&Document::parse(&xml)?))?)
}

fn table(xml: &Document) -> String {
    let registry = Registry::read(xml.root_element());
    let version = registry.types["VK_HEADER_VERSION"].last_child().unwrap();
    let mut out = format!(
        "# Facts from vk.xml, header version {} (The Khronos Group; Apache-2.0 OR MIT).\n\
         # Written by the vulkan_registry tool; registry.rs explains the columns.\n",
        version.text().unwrap().trim()
    );
    registry.write_features(&mut out);
    registry.write_extensions(&mut out);
    registry.write_spirv(&mut out);
    registry.write_values(&mut out);
    out
}

/// Child elements that apply to Vulkan, as against Vulkan SC.
fn children<'a>(node: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| {
        let apis = child.attribute("api").or(child.attribute("supported"));
        child.has_tag_name(tag) && apis.is_none_or(|apis| apis.split(',').any(|a| a == "vulkan"))
    })
}

fn name<'a>(node: Node<'a, 'a>) -> &'a str {
    let element = || children(node, "name").next()?.text();
    node.attribute("name").or_else(element).unwrap_or_default()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

struct Registry<'a> {
    root: Node<'a, 'a>,
    types: BTreeMap<&'a str, Node<'a, 'a>>,
    /// The versions and extensions that bring each type and value, aliases resolved.
    providers: HashMap<&'a str, Vec<String>>,
    /// The enumeration and number of each value.
    values: BTreeMap<&'a str, (&'a str, u64)>,
}

impl<'a> Registry<'a> {
    fn read(root: Node<'a, 'a>) -> Self {
        let aliases: HashMap<_, _> = root
            .descendants()
            .filter(|node| node.has_tag_name("type") || node.has_tag_name("enum"))
            .filter_map(|node| Some((node.attribute("name")?, node.attribute("alias")?)))
            .collect();
        let types = children(root, "types").flat_map(|types| children(types, "type"));
        let mut registry = Self {
            root,
            types: types.map(|node| (name(node), node)).collect(),
            providers: HashMap::new(),
            values: BTreeMap::new(),
        };
        for provider in children(root, "feature").chain(registry.extensions()) {
            // The registry splits each version into parts, such as VK_COMPUTE_VERSION_1_1.
            let provided_by = match name(provider).split_once("_VERSION_") {
                Some((_, version)) => format!("VK_VERSION_{version}"),
                None => name(provider).to_owned(),
            };
            let requires = children(provider, "require");
            for item in requires.flat_map(|r| children(r, "type").chain(children(r, "enum"))) {
                let mut canonical = name(item);
                while let Some(target) = aliases.get(canonical) {
                    canonical = target;
                }
                let providers = registry.providers.entry(canonical).or_default();
                if !providers.contains(&provided_by) {
                    providers.push(provided_by.clone());
                }
                if let Some(value) = item.attribute("extends").zip(number(item, provider)) {
                    registry.values.insert(canonical, value);
                }
            }
        }
        for enumeration in children(root, "enums") {
            for value in children(enumeration, "enum") {
                if let Some(number) = number(value, enumeration) {
                    // It comes with its enumeration, even if an extension names it again.
                    let providers = registry.providers.get(name(enumeration)).cloned();
                    if let Some(providers) = providers {
                        registry.providers.insert(name(value), providers);
                    }
                    registry
                        .values
                        .insert(name(value), (name(enumeration), number));
                }
            }
        }
        registry
    }

    fn extensions(&self) -> impl Iterator<Item = Node<'a, 'a>> + use<'a> {
        children(self.root, "extensions").flat_map(|all| children(all, "extension"))
    }

    fn s_type(&self, structure: Node<'a, 'a>) -> Option<&'a str> {
        children(structure, "member").next()?.attribute("values")
    }

    fn write_features(&self, out: &mut String) {
        let members = |structure| children(structure, "member").map(name).collect::<Vec<_>>();
        let core = members(self.types["VkPhysicalDeviceFeatures"]).join(",");
        writeln!(out, "features\t1000059000\tVK_VERSION_1_0\t-\t{core}").unwrap();
        for (name, &structure) in &self.types {
            let extends = structure.attribute("structextends").unwrap_or_default();
            let Some(providers) = self.providers.get(name) else {
                continue;
            };
            if !extends.contains("VkPhysicalDeviceFeatures2") {
                continue;
            }
            let mut fields = children(structure, "member").skip(2);
            assert!(fields.all(|f| children(f, "type").all(|t| t.text() == Some("VkBool32"))));
            let sums_up_a_version = name.starts_with("VkPhysicalDeviceVulkan1");
            let folded_in = match providers[0].as_str() {
                "VK_VERSION_1_1" => "VK_VERSION_1_2",
                version if version.starts_with("VK_VERSION") && !sums_up_a_version => version,
                _ => "-",
            };
            let s_type = self.values[self.s_type(structure).unwrap()].1;
            let (needs, fields) = (providers.join(","), members(structure)[2..].join(","));
            writeln!(out, "features\t{s_type}\t{needs}\t{folded_in}\t{fields}").unwrap();
        }
    }

    fn write_extensions(&self, out: &mut String) {
        for extension in self.extensions() {
            if extension.attribute("type") == Some("device") && !extension.has_attribute("platform")
            {
                let needs = extension.attribute("depends").unwrap_or("VK_VERSION_1_0");
                writeln!(out, "extension\t{}\t{needs}", name(extension)).unwrap();
            }
        }
    }

    fn write_spirv(&self, out: &mut String) {
        let all = |group, tag| children(self.root, group).flat_map(move |g| children(g, tag));
        for extension in all("spirvextensions", "spirvextension") {
            let needs = enablers(extension).join(",");
            writeln!(out, "spirv\t{}\t{needs}", name(extension)).unwrap();
        }
        let mut capabilities = BTreeMap::<u32, (&str, Vec<String>)>::new();
        for capability in all("spirvcapabilities", "spirvcapability") {
            // One that the `spirv` crate cannot number yet stays unknown to the table.
            if let Ok(number) = name(capability).parse::<spirv::Capability>() {
                let row = capabilities
                    .entry(number as u32)
                    .or_insert((name(capability), vec![]));
                row.1.extend(enablers(capability));
            }
        }
        for (number, (name, needs)) in capabilities {
            writeln!(
                out,
                "value\tCapability\t{number}\t{name}\t{}",
                needs.join(",")
            )
            .unwrap();
        }
    }

    fn write_values(&self, out: &mut String) {
        let is_chained = |structure: &&Node| {
            let mut extends = structure
                .attribute("structextends")
                .unwrap_or_default()
                .split(',');
            extends.any(|base| {
                EXTENDED
                    .split_whitespace()
                    .any(|start| base.starts_with(start))
            })
        };
        let chained = self.types.values().filter(is_chained);
        let chained: Vec<_> = chained
            .filter_map(|&structure| self.s_type(structure))
            .collect();
        for (value, &(enumeration, number)) in &self.values {
            if is_among(enumeration, ENUMERATIONS)
                && (enumeration != "VkStructureType" || chained.contains(value))
            {
                let needs = self.providers[value].join(",");
                // What every device has is never named in a message.
                let value = if needs == "VK_VERSION_1_0" { "" } else { value };
                writeln!(out, "value\t{enumeration}\t{number}\t{value}\t{needs}").unwrap();
            }
        }
    }
}

fn number(value: Node, provider: Node) -> Option<u64> {
    let read = |node: Node, attribute| node.attribute(attribute)?.parse::<u64>().ok();
    let in_block = || {
        let extension = read(value, "extnumber").or(read(provider, "number"))?;
        Some(1_000_000_000 + (extension - 1) * 1000 + read(value, "offset")?)
    };
    read(value, "bitpos")
        .map(|bit| 1 << bit)
        .or(read(value, "value"))
        .or_else(in_block)
}

/// The ways to enable a SPIR-V capability or extension, each as an expression.
fn enablers<'a>(node: Node<'a, 'a>) -> Vec<String> {
    let expression = |enable: Node| {
        let bit = enable
            .attribute("value")
            .filter(|&value| value != "VK_TRUE");
        let flag = enable
            .attribute("feature")
            .or(bit)
            .or(enable.attribute("member"));
        match (
            flag,
            enable
                .attribute("requires")
                .filter(|r| *r != "VK_VERSION_1_0"),
        ) {
            (Some(flag), Some(any)) if any.contains(',') => format!("({flag}+({any}))"),
            (Some(flag), Some(one)) => format!("({flag}+{one})"),
            (Some(flag), None) => flag.to_owned(),
            (None, _) => enable
                .attribute("version")
                .or(enable.attribute("extension"))
                .unwrap()
                .into(),
        }
    };
    children(node, "enable").map(expression).collect()
}

//! The macro that declares a structure once, for its key, its JSON and both Vulkan conversions.
//!
//! A field is `name: Type`, then optionally `as "jsonName"`, a `[link]` and `= default`.
//! The link says where Vulkan keeps it:
//!
//! | Link | In Vulkan |
//! |---|---|
//! | none | the field of that name; `next` is the `pNext` chain |
//! | `[field]` | a field of another name |
//! | `[count, pointer]` | an array; `counted "name"` after it puts the count in the JSON too |
//! | `[pointer; closure]` | an array that is empty, or as long as earlier fields say |
//!
//! A link that ends in `if part` is copied only when Vulkan reads that part (see `Usage`).
//! Where the structure itself says that a pointer is ignored, `[reading function]` after its Vulkan
//! type names a function that clears the pointer. With `as ""`, a field's JSON members stand among
//! those of the structure.

macro_rules! structures {
    ($(
        $(#[$doc:meta])*
        struct $name:ident = $raw:ty $([reading $clear:path])? $(where $check:path)? {$(
            $(#[$field_doc:meta])*
            $field:ident: $type:ty $(as $json:literal)?
            $([$($link:tt)*] $(counted $count:literal)?)? $(= $default:expr)?,
        )*}
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name {$(
            #[doc = concat!("Vulkan's `", stringify!($field), "`.")]
            $(#[$field_doc])*
            pub $field: $type,
        )*}

        impl Default for $name {
            fn default() -> Self {
                Self {$($field: $crate::description::declare::default_or!($($default)?),)*}
            }
        }

        const _: () = {
            use $crate::description::copy::Copying;
            use $crate::description::create::{Lowering, LoweringError};
            use $crate::description::declare::linked;
            use $crate::description::{Unreadable, key::Hasher, member::Member};

            impl Member for $name {
                type Raw = $raw;

                fn hash(&self, hasher: &mut Hasher) {
                    $(linked!(hash self.$field, hasher, $field [$($($link)*)?]);)*
                }

                fn lower(&self, to: &mut Lowering) -> Result<$raw, LoweringError> {
                    $($check(self)?;)?
                    let mut raw = <$raw>::default();
                    let lowered = &mut raw;
                    $(linked!(lower self.$field, lowered, to, $field [$($($link)*)?]);)*
                    Ok(raw)
                }

                unsafe fn copy(raw: &$raw, from: &Copying) -> Result<Self, Unreadable> {
                    $(let raw = &$clear(*raw);)?
                    // SAFETY: the caller's promise; pointers that Vulkan ignores are passed over.
                    unsafe { Ok(Self {$($field: linked!(copy raw, from, $field [$($($link)*)?]),)*}) }
                }
            }
        };

        $crate::description::json::json_structure!($name {
            $($field $(as $json)? $($(counted $count)?)?,)*
        });
    )*};
}

/// As `structures!`, for those that ash lacks, whose C layout it declares too. So the fields are in
/// Vulkan's order, a link's pointer has the name of its field, and an `sType` follows in parentheses.
macro_rules! newer_structures {
    ($(
        $(#[$doc:meta])*
        struct $name:ident = $raw:ident $(($kind:literal))? $([reading $clear:path])? {$(
            $(#[$field_doc:meta])*
            $field:ident: $type:ty $(as $json:literal)?
            $([$first:ident $(, $pointer:ident)? $(if $part:ident)?])?,
        )*}
    )*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub(crate) struct $raw {
            $(
                s_type: $crate::description::declare::given!($kind, ash::vk::StructureType),
                p_next: *const std::ffi::c_void,
            )?
            $(
                $($($first: $crate::description::declare::given!($pointer, u32),)?)?
                $field: <$type as $crate::description::member::InC>::Field,
            )*
        }

        impl Default for $raw {
            fn default() -> Self {
                Self {
                    $(s_type: ash::vk::StructureType::from_raw($kind),)?
                    // SAFETY: it holds only numbers and raw pointers, for which zero is valid.
                    ..unsafe { std::mem::zeroed() }
                }
            }
        }

        $(
            // SAFETY: it starts with `sType` and `pNext`, and Vulkan gives it this type.
            unsafe impl ash::vk::TaggedStructure for $raw {
                const STRUCTURE_TYPE: ash::vk::StructureType = ash::vk::StructureType::from_raw($kind);
            }
        )?

        $crate::description::declare::structures! {
            $(#[$doc])*
            struct $name = $raw $([reading $clear])? {$(
                $(#[$field_doc])*
                $field: $type $(as $json)? $([$first $(, $pointer)? $(if $part)?])?,
            )*}
        }
    )*};
}

/// A type, in a repetition that needs a token to repeat by.
macro_rules! given {
    ($token:tt, $type:ty) => {
        $type
    };
}

macro_rules! default_or {
    () => {
        Default::default()
    };
    ($default:expr) => {
        $default
    };
}

macro_rules! linked {
    (hash $value:expr, $hasher:ident, next []) => {
        $crate::description::chain::hash(&$value, $hasher)
    };
    (hash $value:expr, $hasher:ident, $field:ident [$($raw:ident $(if $part:ident)?)?]) => {
        $value.hash($hasher)
    };
    (hash $value:expr, $hasher:ident, $field:ident [$($array:tt)*]) => {
        $crate::description::member::hash_all(&$value, $hasher)
    };

    (lower $value:expr, $raw:ident, $to:ident, next []) => {
        $raw.p_next = $crate::description::chain::lower(&$value, $to)?
    };
    (lower $value:expr, $raw:ident, $to:ident, $field:ident []) => {
        $raw.$field = $value.lower($to)?
    };
    (lower $value:expr, $raw:ident, $to:ident, $field:ident [$theirs:ident $(if $part:ident)?]) => {
        $raw.$theirs = $value.lower($to)?
    };
    (lower $value:expr, $raw:ident, $to:ident,
     $field:ident [$count:ident, $pointer:ident $(if $part:ident)?]) => {
        ($raw.$count, $raw.$pointer) = ($value.len() as _, $to.array(&$value)?.cast())
    };
    (lower $value:expr, $raw:ident, $to:ident,
     $field:ident [$pointer:ident $(if $part:ident)?; $count:expr]) => {{
        let count: fn(&Self::Raw) -> u32 = $count;
        $crate::description::rules::same_length(stringify!($field), &$value, count($raw) as usize)?;
        $raw.$pointer = $to.array(&$value)?
    }};

    (copy $raw:ident, $from:ident, next []) => {
        $crate::description::chain::copy($raw.p_next, $from)?
    };
    (copy $raw:ident, $from:ident, $field:ident []) => {
        Member::copy(&$raw.$field, $from)?
    };
    (copy $raw:ident, $from:ident, $field:ident [$theirs:ident $(if $part:ident)?]) => {
        linked!(when $from $($part)?, Member::copy(&$raw.$theirs, $from)?)
    };
    (copy $raw:ident, $from:ident, $field:ident [$count:ident, $pointer:ident $(if $part:ident)?]) => {
        linked!(when $from $($part)?, $from.array($raw.$pointer.cast(), $raw.$count as _)?)
    };
    (copy $raw:ident, $from:ident, $field:ident [$pointer:ident $(if $part:ident)?; $count:expr]) => {{
        let count: fn(&Self::Raw) -> u32 = $count;
        linked!(when $from $($part)?, $from.array($raw.$pointer, count($raw) as usize)?)
    }};

    (when $from:ident, $copy:expr) => { $copy };
    (when $from:ident $part:ident, $copy:expr) => {
        if $from.usage.$part { $copy } else { Default::default() }
    };
}

pub(super) use {default_or, given, linked, newer_structures, structures};

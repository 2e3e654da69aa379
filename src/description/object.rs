//! References to the Vulkan objects that a pipeline is made with.

use std::sync::Arc;

use ash::vk::{self, Handle};

use super::copy::Copying;
use super::create::{Lowering, LoweringError};
use super::key::{Hasher, Identity};
use super::member::Member;
use super::{
    Pass, PipelineLayout, RenderPass, RenderPass2, Sampler, SetLayout, Unreadable, YcbcrConversion,
};

/// A layout, render pass, sampler or conversion: described (with `into()`), a host's handle, or null (the
/// default). Cheap to clone. Equal descriptions share one Vulkan object.
#[derive(Debug)]
pub struct Object<T>(Option<Arc<(Identity, Source<T>)>>);

#[derive(Debug)]
enum Source<T> {
    Described(T),
    Host(u64),
}

/// A description of an object that can be made on a device.
pub(crate) trait Kind: Send + Sync + Sized + 'static {
    type Handle: Handle + Copy + 'static;

    fn identity(&self) -> Identity;

    /// Checks the description, and makes the object if `to` has a device.
    fn create(&self, to: &mut Lowering) -> Result<Self::Handle, LoweringError>;
}

impl<T> Object<T> {
    /// The description, unless this is null or a host's handle.
    pub fn get(&self) -> Option<&T> {
        match &self.0.as_ref()?.1 {
            Source::Described(described) => Some(described),
            Source::Host(_) => None,
        }
    }

    /// Whether this is the null handle.
    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn identity(&self) -> Identity {
        self.0.as_ref().map_or(
            Identity {
                key: 0,
                recordable: true,
            },
            |object| object.0,
        )
    }

    fn from_handle(handle: impl Handle) -> Self {
        let raw = handle.as_raw();
        Self((raw != 0).then(|| Arc::new((Identity::unique(), Source::Host(raw)))))
    }
}

impl<T> Clone for Object<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Object<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> From<&Object<T>> for Object<T> {
    fn from(object: &Self) -> Self {
        object.clone()
    }
}

impl<T: Kind> Member for Object<T> {
    type Raw = T::Handle;

    fn hash(&self, hasher: &mut Hasher) {
        hasher.identity(self.identity());
    }

    fn lower(&self, to: &mut Lowering) -> Result<T::Handle, LoweringError> {
        match self.0.as_deref() {
            None => Ok(Handle::from_raw(0)),
            Some((_, Source::Host(raw))) => Ok(Handle::from_raw(*raw)),
            Some((identity, Source::Described(described))) => to.object(identity.key, described),
        }
    }

    unsafe fn copy(raw: &T::Handle, from: &Copying) -> Result<Self, Unreadable> {
        Ok(from.registry.find(*raw, || Self::from_handle(*raw)))
    }
}

macro_rules! objects {
    ($($name:ident: $handle:ty,)*) => {$(
        impl From<$name> for Object<$name> {
            fn from(described: $name) -> Self {
                Self(Some(Arc::new((described.identity(), Source::Described(described)))))
            }
        }

        impl Object<$name> {
            /// A host's own object. Its pipelines cannot be recorded.
            ///
            /// Each call makes a new identity, as drivers reuse handle values: clone the result to
            /// use the object in several descriptions.
            ///
            /// # Safety
            /// The object must be of the precompiler's device, and outlive the pipelines that use it.
            pub unsafe fn host(handle: $handle) -> Self {
                Self::from_handle(handle)
            }
        }
    )*};
}

objects! {
    Sampler: vk::Sampler,
    SetLayout: vk::DescriptorSetLayout,
    PipelineLayout: vk::PipelineLayout,
    Pass: vk::RenderPass,
    YcbcrConversion: vk::SamplerYcbcrConversion,
}

macro_rules! kinds {
    ($($name:ident: $handle:ty = $create:path,)*) => {$(
        impl Kind for $name {
            type Handle = $handle;

            fn identity(&self) -> Identity {
                Identity::of(self)
            }

            fn create(&self, to: &mut Lowering) -> Result<$handle, LoweringError> {
                let info = self.lower(to)?;
                match to.device() {
                    // SAFETY: `self` and `to` keep what `info` points to.
                    Some(device) => Ok(unsafe { $create(device, &info, None) }?),
                    None => Ok(<$handle>::null()),
                }
            }
        }
    )*};
}

kinds! {
    Sampler: vk::Sampler = ash::Device::create_sampler,
    SetLayout: vk::DescriptorSetLayout = ash::Device::create_descriptor_set_layout,
    PipelineLayout: vk::PipelineLayout = ash::Device::create_pipeline_layout,
    RenderPass: vk::RenderPass = ash::Device::create_render_pass,
    RenderPass2: vk::RenderPass = ash::Device::create_render_pass2,
}

impl Kind for YcbcrConversion {
    type Handle = vk::SamplerYcbcrConversion;

    fn identity(&self) -> Identity {
        Identity::of(self)
    }

    fn create(&self, to: &mut Lowering) -> Result<Self::Handle, LoweringError> {
        let info = self.lower(to)?;
        match to.device().zip(to.commands()) {
            // SAFETY: `self` and `to` keep what `info` points to, and the commands are the device's.
            Some((device, commands)) => Ok(unsafe { commands.create_conversion(device, &info) }?),
            None => Ok(Self::Handle::null()),
        }
    }
}

impl Kind for Pass {
    type Handle = vk::RenderPass;

    fn identity(&self) -> Identity {
        // Passes that differ only in these are compatible, and a pipeline serves them all.
        macro_rules! compatible {
            ($pass:expr) => {{
                let mut pass = $pass.clone();
                for it in &mut pass.attachments {
                    (it.load_op, it.stencil_load_op) = Default::default();
                    (it.store_op, it.stencil_store_op) = Default::default();
                    (it.initial_layout, it.final_layout) = Default::default();
                }
                pass.identity()
            }};
        }
        let (form, identity) = match self {
            Self::One(pass) => (1_u8, compatible!(pass)),
            Self::Two(pass) => (2, compatible!(pass)),
        };
        let mut hasher = Hasher::default();
        form.hash(&mut hasher);
        hasher.identity(identity);
        hasher.finish()
    }

    fn create(&self, to: &mut Lowering) -> Result<vk::RenderPass, LoweringError> {
        match self {
            Self::One(pass) => pass.create(to),
            Self::Two(pass) => pass.create(to),
        }
    }
}

impl From<RenderPass> for Object<Pass> {
    fn from(pass: RenderPass) -> Self {
        Pass::One(pass).into()
    }
}

impl From<RenderPass2> for Object<Pass> {
    fn from(pass: RenderPass2) -> Self {
        Pass::Two(pass).into()
    }
}

//! The archive logic's [`Metal`] trait on the real thing. Type-checked only: this has not run on
//! a Mac.

use std::path::Path;

use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::{AnyObject, ProtocolObject};
use objc2_foundation::{NSArray, NSCopying, NSError, NSURL};
use objc2_metal::{
    MTLBinaryArchive, MTLBinaryArchiveDescriptor, MTLComputePipelineDescriptor, MTLDevice,
    MTLPipelineOption, MTLRenderPipelineDescriptor,
};

use super::archive::Metal;
use super::errors::{catch_panic, error};
use super::gpu::Gpu;

pub(super) struct RealMetal(pub Retained<Gpu>);

pub(super) struct Archive(Retained<ProtocolObject<dyn MTLBinaryArchive>>);

// SAFETY: Metal's objects are not tied to a thread, and changing an archive takes `&mut`.
unsafe impl Send for Archive {}
// SAFETY: a shared archive is only looked up in, which Metal's own asynchronous calls do from
// several threads.
unsafe impl Sync for Archive {}

/// Our own copy of a descriptor. It is never changed.
#[derive(Clone)]
pub(super) enum Descriptor {
    Render(Retained<MTLRenderPipelineDescriptor>),
    Compute(Retained<MTLComputePipelineDescriptor>),
}

// SAFETY: the copy is only read, and the functions that it points to are immutable.
unsafe impl Send for Descriptor {}

impl Metal for RealMetal {
    type Archive = Archive;
    type Pipeline = Descriptor;
    /// A render or a compute pipeline state, as the descriptor was.
    type State = Retained<AnyObject>;
    type Error = Retained<NSError>;

    fn open(&self, file: Option<&Path>) -> Result<Archive, String> {
        in_words(|| {
            let descriptor = MTLBinaryArchiveDescriptor::new();
            descriptor.setUrl(file.map(url).transpose()?.as_deref());
            self.0
                .newBinaryArchiveWithDescriptor_error(&descriptor)
                .map(Archive)
        })
    }

    fn add(&self, archive: &mut Archive, pipeline: &Descriptor) -> Result<(), Self::Error> {
        catch_panic(|| match pipeline {
            Descriptor::Render(render) => archive
                .0
                .addRenderPipelineFunctionsWithDescriptor_error(render),
            Descriptor::Compute(compute) => archive
                .0
                .addComputePipelineFunctionsWithDescriptor_error(compute),
        })
    }

    fn save(&self, archive: &mut Archive, file: &Path) -> Result<(), String> {
        in_words(|| archive.0.serializeToURL_error(&*url(file)?))
    }

    fn create(
        &self,
        pipeline: &Descriptor,
        from: Option<&Archive>,
    ) -> Result<Self::State, Self::Error> {
        catch_panic(|| {
            let archives = from.map(|archive| NSArray::from_slice(&[&*archive.0]));
            let options = match from {
                Some(_) => MTLPipelineOption::FailOnBinaryArchiveMiss,
                None => MTLPipelineOption::None,
            };
            match pipeline {
                Descriptor::Render(render) => {
                    let render = render.copy();
                    archives.inspect(|archives| render.setBinaryArchives(Some(archives)));
                    self.0
                        .newRenderPipelineStateWithDescriptor_options_reflection_error(
                            &render, options, None,
                        )
                        .map(Into::into)
                }
                Descriptor::Compute(compute) => {
                    let compute = compute.copy();
                    archives.inspect(|archives| compute.setBinaryArchives(Some(archives)));
                    self.0
                        .newComputePipelineStateWithDescriptor_options_reflection_error(
                            &compute, options, None,
                        )
                        .map(Into::into)
                }
            }
        })
    }
}

/// The writer's thread has no pool of its own for the error's text.
fn in_words<T>(call: impl FnOnce() -> Result<T, Retained<NSError>>) -> Result<T, String> {
    autoreleasepool(|_| catch_panic(call).map_err(|error| error.to_string()))
}

fn url(file: &Path) -> Result<Retained<NSURL>, Retained<NSError>> {
    NSURL::from_file_path(file)
        .ok_or_else(|| error(&format!("{file:?} is not a path that Metal takes")))
}

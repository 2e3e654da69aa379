//! Steps between MoltenVK and Metal, which is the only way to give MoltenVK binary archives.
//! Type-checked only: this has not run on a Mac.
//!
//! Four public methods are replaced for the rest of the process. Two setters tell which worker a
//! descriptor belongs to, and the two compile calls take those descriptors over. Every other call
//! goes to Metal unchanged.

use std::ptr::{self, NonNull};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{mem, thread};

use block2::{DynBlock, RcBlock};
use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::{AnyClass, AnyObject, Imp, Sel};
use objc2::sel;
use objc2_foundation::{NSCopying, NSError};
use objc2_metal::{MTLComputePipelineDescriptor, MTLPipelineOption, MTLRenderPipelineDescriptor};

use super::archive::{Archives, Metal};
use super::errors::catch_panic;
use super::gpu::{self, Gpu};
use super::real::{Descriptor, RealMetal};
use super::{ArchiveSetup, GpuId, claims};
use crate::platform::set_thread_qos;

type Object = *mut AnyObject;
type RenderDone = dyn Fn(Object, *mut NSError);
/// The middle argument is the reflection, which is nil when no option asks for it.
type ComputeDone = dyn Fn(Object, Object, *mut NSError);

type SetFunction = unsafe extern "C-unwind" fn(Object, Sel, Object);
type NewRender = unsafe extern "C-unwind" fn(
    Object,
    Sel,
    Option<&MTLRenderPipelineDescriptor>,
    Option<&DynBlock<RenderDone>>,
);
type NewCompute = unsafe extern "C-unwind" fn(
    Object,
    Sel,
    Option<&MTLComputePipelineDescriptor>,
    MTLPipelineOption,
    Option<&DynBlock<ComputeDone>>,
);

/// Metal's own implementations. Set before the first of them is replaced.
struct Originals {
    device_class: &'static AnyClass,
    set_vertex_function: SetFunction,
    set_compute_function: SetFunction,
    new_render: NewRender,
    new_compute: NewCompute,
}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();

struct Shared {
    archives: Archives<RealMetal>,
    gpu: Retained<Gpu>,
    stack_bytes: usize,
}

/// Binary archives in use for one device.
pub(crate) struct ArchiveSession(Arc<Shared>);

impl ArchiveSession {
    pub fn start(id: GpuId, setup: &ArchiveSetup) -> Result<Self, &'static str> {
        let gpu = gpu::find(id).ok_or("no Metal device matches the Vulkan device")?;
        if !gpu::has_archives(&gpu) {
            return Err("they need macOS 11 or iOS 14");
        }
        let class = AsRef::<AnyObject>::as_ref(&*gpu).class();
        static INSTALLED: OnceLock<Option<&Originals>> = OnceLock::new();
        let originals = INSTALLED.get_or_init(|| catch_panic(|| Ok(install(class))).ok().flatten());
        if originals
            .ok_or("Metal lacks a method that MoltenVK calls")?
            .device_class
            != class
        {
            return Err("they are in use for another kind of GPU");
        }
        let archives = Archives::start(RealMetal(gpu.clone()), setup, gpu::stamp(&gpu));
        Ok(Self(Arc::new(Shared {
            archives,
            gpu,
            stack_bytes: setup.stack_bytes,
        })))
    }

    pub fn compile<T>(&self, key: u64, compile: impl FnOnce() -> T) -> T {
        claims::run(self.0.clone(), key, compile)
    }

    pub fn stop(&self, timeout: Duration) {
        self.0.archives.stop(timeout);
    }
}

/// Replaces all four methods, or none.
fn install(device_class: &'static AnyClass) -> Option<&'static Originals> {
    // The public descriptor classes are abstract, so an instance has to name the real one.
    let vertex = MTLRenderPipelineDescriptor::new()
        .class()
        .instance_method(sel!(setVertexFunction:))?;
    let kernel = MTLComputePipelineDescriptor::new()
        .class()
        .instance_method(sel!(setComputeFunction:))?;
    let render = device_class
        .instance_method(sel!(newRenderPipelineStateWithDescriptor:completionHandler:))?;
    let compute = device_class
        .instance_method(sel!(newComputePipelineStateWithDescriptor:options:completionHandler:))?;

    // SAFETY: each type is its method's signature in Metal's headers, and each replacement takes
    // all that the original takes.
    unsafe {
        let originals = ORIGINALS.get_or_init(|| Originals {
            device_class,
            set_vertex_function: mem::transmute::<Imp, SetFunction>(vertex.implementation()),
            set_compute_function: mem::transmute::<Imp, SetFunction>(kernel.implementation()),
            new_render: mem::transmute::<Imp, NewRender>(render.implementation()),
            new_compute: mem::transmute::<Imp, NewCompute>(compute.implementation()),
        });
        vertex.set_implementation(mem::transmute::<SetFunction, Imp>(set_vertex_function));
        kernel.set_implementation(mem::transmute::<SetFunction, Imp>(set_compute_function));
        render.set_implementation(mem::transmute::<NewRender, Imp>(new_render));
        compute.set_implementation(mem::transmute::<NewCompute, Imp>(new_compute));
        Some(originals)
    }
}

unsafe extern "C-unwind" fn set_vertex_function(
    descriptor: Object,
    selector: Sel,
    function: Object,
) {
    claims::mark(descriptor.addr());
    // SAFETY: the caller's own arguments go to the method that it meant to call.
    unsafe { (ORIGINALS.wait().set_vertex_function)(descriptor, selector, function) }
}

unsafe extern "C-unwind" fn set_compute_function(
    descriptor: Object,
    selector: Sel,
    function: Object,
) {
    claims::mark(descriptor.addr());
    // SAFETY: the caller's own arguments go to the method that it meant to call.
    unsafe { (ORIGINALS.wait().set_compute_function)(descriptor, selector, function) }
}

unsafe extern "C-unwind" fn new_render(
    device: Object,
    selector: Sel,
    descriptor: Option<&MTLRenderPipelineDescriptor>,
    done: Option<&DynBlock<RenderDone>>,
) {
    let taken = descriptor.zip(done).and_then(|(descriptor, done)| {
        take_over(device, NonNull::from(descriptor).cast(), || {
            (
                Descriptor::Render(descriptor.copy()),
                Done::Render(done.copy()),
            )
        })
    });
    if taken.is_none() {
        // SAFETY: the caller's own arguments go to the method that it meant to call.
        unsafe { (ORIGINALS.wait().new_render)(device, selector, descriptor, done) }
    }
}

unsafe extern "C-unwind" fn new_compute(
    device: Object,
    selector: Sel,
    descriptor: Option<&MTLComputePipelineDescriptor>,
    options: MTLPipelineOption,
    done: Option<&DynBlock<ComputeDone>>,
) {
    let taken = descriptor
        .zip(done)
        .filter(|_| options.is_empty())
        .and_then(|(descriptor, done)| {
            take_over(device, NonNull::from(descriptor).cast(), || {
                (
                    Descriptor::Compute(descriptor.copy()),
                    Done::Compute(done.copy()),
                )
            })
        });
    if taken.is_none() {
        // SAFETY: the caller's own arguments go to the method that it meant to call.
        unsafe { (ORIGINALS.wait().new_compute)(device, selector, descriptor, options, done) }
    }
}

/// Compiles a worker's descriptor on a new thread, since MoltenVK holds its device-wide lock here.
/// The worker sleeps meanwhile, so the scheduler's bounds hold for this thread too.
///
/// `None` means that nothing was started and that the handler will not be called.
fn take_over(
    device: Object,
    descriptor: NonNull<AnyObject>,
    copy: impl FnOnce() -> (Descriptor, Done),
) -> Option<()> {
    let claim = claims::claim(descriptor.addr().get())?;
    let shared = claim.owner.downcast::<Shared>().ok()?;
    if !ptr::addr_eq(Retained::as_ptr(&shared.gpu), device) {
        return None;
    }
    let (descriptor, done) = copy();
    let thread = thread::Builder::new()
        .name("vk-precompile metal".into())
        .stack_size(shared.stack_bytes);
    let compile = move || {
        autoreleasepool(|_| {
            // The worker sleeps until the handler is called, so not even a panic in the host's
            // logger may skip it.
            let made = catch_panic(|| {
                set_thread_qos(claim.qos);
                Ok(shared.archives.create(claim.key, descriptor.clone()))
            });
            let plainly = |_| RealMetal(shared.gpu.clone()).create(&descriptor, None);
            done.call(made.unwrap_or_else(plainly));
        });
    };
    thread.spawn(compile).ok().map(drop)
}

/// The caller's completion handler, copied to the heap.
enum Done {
    Render(RcBlock<RenderDone>),
    Compute(RcBlock<ComputeDone>),
}

// SAFETY: Metal calls these handlers from a thread of its own choosing too.
unsafe impl Send for Done {}

impl Done {
    /// Lends the state or the error for the call, as Metal does. The handler retains what it keeps.
    fn call(self, result: Result<Retained<AnyObject>, Retained<NSError>>) {
        let (state, error) = match &result {
            Ok(state) => (Retained::as_ptr(state).cast_mut(), ptr::null_mut()),
            Err(error) => (ptr::null_mut(), Retained::as_ptr(error).cast_mut()),
        };
        match self {
            Self::Render(handler) => handler.call((state, error)),
            Self::Compute(handler) => handler.call((state, ptr::null_mut(), error)),
        }
    }
}

//! Signal handlers that note a crash and then do what would have been done without them.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{mem, ptr};

use crate::platform::exit;

const SIGNALS: [c_int; 6] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGABRT,
];
const SIGNAL_STACK_BYTES: usize = 256 << 10;

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// What handled a signal before we did.
struct Previous {
    handler: AtomicUsize,
    takes_info: AtomicBool,
    /// Ours is somewhere in the signal's chain of handlers.
    hooked: AtomicBool,
}

static PREVIOUS: [Previous; SIGNALS.len()] = [const {
    Previous {
        handler: AtomicUsize::new(libc::SIG_DFL),
        takes_info: AtomicBool::new(false),
        hooked: AtomicBool::new(false),
    }
}; SIGNALS.len()];

pub(in crate::platform) fn thread_id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

fn ours() -> libc::sighandler_t {
    on_signal as Handler as libc::sighandler_t
}

pub(super) fn install() {
    for (signal, previous) in SIGNALS.into_iter().zip(&PREVIOUS) {
        let mut action = action(signal);
        // Hooking twice would make a loop with a handler that passes signals on to ours.
        if action.sa_sigaction == libc::SIG_IGN || previous.hooked.swap(true, SeqCst) {
            continue;
        }
        previous.handler.store(action.sa_sigaction, SeqCst);
        let takes_info = action.sa_flags & libc::SA_SIGINFO != 0;
        previous.takes_info.store(takes_info, SeqCst);
        // The host's handler keeps the mask and the stack that it asked for.
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_flags |= libc::SA_ONSTACK;
        }
        action.sa_flags |= libc::SA_SIGINFO;
        action.sa_sigaction = ours();
        // SAFETY: the handler has the signature that `SA_SIGINFO` calls for.
        unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
    }
}

pub(super) fn uninstall() {
    for (signal, previous) in SIGNALS.into_iter().zip(&PREVIOUS) {
        let mut action = action(signal);
        // A handler that came after ours may still call ours, so that chain stays whole.
        if action.sa_sigaction != ours() {
            continue;
        }
        action.sa_sigaction = previous.handler.load(SeqCst);
        if !previous.takes_info.load(SeqCst) {
            action.sa_flags &= !libc::SA_SIGINFO;
        }
        // SAFETY: this is the handler that was there, with its own signature.
        unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
        previous.hooked.store(false, SeqCst);
    }
}

unsafe extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(index) = SIGNALS.iter().position(|&hooked| hooked == signal) else {
        return;
    };
    // SAFETY: the kernel, or a handler that passes the signal on, gives a valid pointer or null.
    let is_ours = unsafe { info.as_ref() }.is_none_or(is_our_own);
    let previous = &PREVIOUS[index];
    let handler = previous.handler.load(SeqCst);
    if handler == libc::SIG_DFL {
        if is_ours {
            before_dying();
        }
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        return;
    }

    if is_ours {
        exit::stop_if_exiting(false);
        super::note_fault();
    }
    // SAFETY: `sigaction` gave this address, and its flags gave the signature.
    unsafe {
        if previous.takes_info.load(SeqCst) {
            mem::transmute::<usize, Handler>(handler)(signal, info, context);
        } else {
            mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal);
        }
    }
    if !is_ours || !(super::is_watching() || exit::has_begun()) {
        return;
    }
    // A handler that gives up puts the default action back. `abort` does that after it returns.
    if action(signal).sa_sigaction == libc::SIG_DFL {
        before_dying();
    } else if signal != libc::SIGABRT {
        super::concerned().for_each(|(slot, _)| slot.wipe_tentative_marks());
    }
}

fn before_dying() {
    exit::stop_if_exiting(true);
    super::note_crash();
}

/// False when another process sent the signal, which is a forced quit whichever thread takes it.
fn is_our_own(info: &libc::siginfo_t) -> bool {
    // Linux gives faults a positive code, and keeps their address where a sender's id would be.
    let is_fault = cfg!(any(target_os = "linux", target_os = "android")) && info.si_code > 0;
    // SAFETY: the field is plain data, and `getpid` is async-signal-safe.
    is_fault
        || unsafe {
            info.si_pid() == 0 && cfg!(target_vendor = "apple") || info.si_pid() == libc::getpid()
        }
}

/// A stack for handlers, without which a stack overflow would run none.
struct SignalStack(Option<Vec<u8>>);

impl SignalStack {
    fn new() -> Self {
        // SAFETY: all zeros is a valid `stack_t`, and a null new stack only reads.
        let mut stack: libc::stack_t = unsafe {
            let mut stack = mem::zeroed();
            libc::sigaltstack(ptr::null(), &mut stack);
            stack
        };
        if stack.ss_flags & libc::SS_DISABLE == 0 {
            return Self(None);
        }
        let mut memory = Vec::<u8>::with_capacity(SIGNAL_STACK_BYTES);
        stack.ss_sp = memory.as_mut_ptr().cast();
        stack.ss_size = SIGNAL_STACK_BYTES;
        stack.ss_flags = 0;
        // SAFETY: the memory lives until `drop` has withdrawn it.
        unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
        Self(Some(memory))
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        if self.0.is_some() {
            // macOS checks the size even when the stack is being withdrawn.
            let none = libc::stack_t {
                ss_sp: ptr::null_mut(),
                ss_size: SIGNAL_STACK_BYTES,
                ss_flags: libc::SS_DISABLE,
            };
            // SAFETY: withdrawing a stack has no preconditions.
            unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
        }
    }
}

pub(super) fn prepare_thread() {
    thread_local!(static STACK: SignalStack = SignalStack::new());
    // It fails only on a thread that is ending.
    let _ = STACK.try_with(|_| ());
}

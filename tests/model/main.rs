//! The model of Metal's compiler service, as its users meet it.

#[cfg(target_os = "linux")]
mod layer;
mod starts;

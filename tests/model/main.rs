//! The model of Metal's compiler service, as its users meet it.
#![cfg(feature = "sim")]

mod starts;

//! Screens, windows and input.

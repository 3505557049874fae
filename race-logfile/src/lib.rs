//! RACE

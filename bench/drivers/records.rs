//! What the measures of records append. records.hpp has the same.

use racelog::Time;
use racelog::schema::{Decimal, Record};

#[derive(Record, Clone, Copy)]
enum Side {
    Buy,
    Sell,
}

/// 32 bytes.
pub struct Quote {
    pub id: u64,
    price: Decimal<4>,
    at: Time,
    lots: i32,
    venue: u32,
}
racelog::record!(Quote { id, price, at, lots, venue });

/// 64 bytes.
#[derive(Record)]
pub struct Order {
    pub id: u64,
    price: Decimal<4>,
    side: Side,
    venue: String,
    fills: Vec<u32>,
}

pub fn samples() -> (Quote, Order) {
    let (id, price) = (1_000_000_000, Decimal(1_012_500));
    let order = Order { id, price, side: Side::Sell, venue: "XNAS".into(), fills: vec![300; 8] };
    (Quote { id, price, at: Time(1), lots: 300, venue: 7 }, order)
}

//! An order book that no crash leaves with half a fill, with a hot standby, and records that have changed.
//!
//!     cargo run --example order_book DIR first-release    # leaves an order as an older program would
//!     printf 'buy ann 5 101\nsell bob 8 100\n' | cargo run --example order_book DIR
//!
//! It reads `buy` or `sell`, a trader, lots and a price, and ends by printing the book. If DIR has a writer
//! already, it stands by, and takes over when that one ends or dies. With `mirrored` after DIR, an order counts as
//! placed only once `race mirror DIR ELSEWHERE --follow --cursor standby` has it.

use std::collections::BTreeMap;
use std::{error::Error, io::stdin, time::Duration};

use racelog::schema::{Decimal, Record};
use racelog::{Batch, Entry, ErrorKind, Log, Logger, Semantic, Type};

const ORDER: Type = Type(1);
const POSITION: Type = Type(2);
const TRADE: Type = Type(3);
const LAST_ID: Type = Type(4);

type Price = Decimal<2>;

#[derive(Record, Clone, Copy, Debug, PartialEq)]
enum Side {
    Buy,
    Sell,
}

/// An order as the first release recorded it.
#[derive(Record)]
struct FirstOrder {
    quantity: i32,
    price: Price,
    side: Side,
    trader: String,
}

/// Since then the fields have been reordered, one renamed and widened, and one added. They are read by name.
#[derive(Record)]
struct Order {
    trader: String,
    side: Side,
    price: Price,
    #[record(was = "quantity")]
    lots: i64,
    fills: Vec<i64>,
}

#[derive(Record)]
struct Position {
    lots: i64,
}

#[derive(Record)]
struct Trade {
    orders: [u64; 2],
    price: Price,
    lots: i64,
}

#[derive(Record)]
struct LastId {
    id: u64,
}

#[derive(Default)]
struct Book {
    orders: BTreeMap<u64, Order>,
    positions: BTreeMap<String, i64>,
    last_id: u64,
}

impl Book {
    /// Matches a new order. All that it changes goes into `batch`.
    fn place(&mut self, mut order: Order, batch: &mut Batch) -> racelog::Result<()> {
        self.last_id += 1;
        batch.put_record(LAST_ID, "", &LastId { id: self.last_id })?;
        // Prices are compared from the new order's side, for which lower is then better.
        let (side, sign) = (order.side, if order.side == Side::Buy { 1 } else { -1 });
        let cost = |order: &Order| sign * order.price.0;
        while order.lots > 0 {
            let offers = self.orders.iter_mut().filter(|(_, other)| other.side != side);
            let best = offers.min_by_key(|(_, other)| cost(other));
            let Some((&id, other)) = best.filter(|(_, other)| cost(other) <= cost(&order)) else {
                break;
            };
            let lots = order.lots.min(other.lots);
            let trade = Trade { orders: [id, self.last_id], price: other.price, lots };
            batch.append_record(TRADE, &trade)?;
            for (party, bought) in [(&mut order, sign * lots), (other, -sign * lots)] {
                party.lots -= lots;
                party.fills.push(lots);
                let position = self.positions.entry(party.trader.clone()).or_default();
                *position += bought;
                batch.put_record(POSITION, &party.trader, &Position { lots: *position })?;
            }
            if self.orders[&id].lots > 0 {
                batch.put_record(ORDER, id, &self.orders[&id])?;
            } else {
                batch.delete_record(ORDER, id)?;
                self.orders.remove(&id);
            }
        }
        if order.lots > 0 {
            batch.put_record(ORDER, self.last_id, &order)?;
            self.orders.insert(self.last_id, order);
        }
        Ok(())
    }
}

impl Semantic for Book {
    fn entry(&mut self, entry: Entry<'_>) -> racelog::Result<()> {
        let (key, id) = (entry.key().unwrap_or_default(), entry.key_as().unwrap_or(0));
        match entry.kind() {
            ORDER if entry.is_delete() => drop(self.orders.remove(&id)),
            ORDER => drop(self.orders.insert(id, entry.read()?)),
            POSITION => {
                let Position { lots } = entry.read()?;
                self.positions.insert(String::from_utf8_lossy(key).into(), lots);
            }
            LAST_ID => self.last_id = entry.read::<LastId>()?.id,
            _ => {}
        }
        Ok(())
    }

    /// Trades are history, which the book does not need.
    fn needs_only_keys(&self) -> bool {
        true
    }
}

/// Keeps `book` up to date for as long as another process writes the log.
fn take_over(dir: &str, book: &mut Book) -> racelog::Result<Logger> {
    let mut opened = Logger::open(dir);
    let mut reader = Log::open(dir)?.recover(book)?;
    println!("recovered {} orders", book.orders.len());
    while opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::Locked) {
        // Opening writes out what a dead writer left in its queue, so reading must come after it.
        opened = Logger::open(dir);
        reader.wait(Duration::from_millis(if opened.is_ok() { 0 } else { 100 }))?;
        reader.feed(book)?;
    }
    opened
}

fn parse(line: &str) -> Option<Order> {
    let [side, trader, lots, price] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let side = [("buy", Side::Buy), ("sell", Side::Sell)].iter().find(|(name, _)| *name == side)?.1;
    let lots = lots.parse::<u32>().ok()?.into();
    let price = Decimal(i64::from(price.parse::<u32>().ok()?) * 100);
    Some(Order { trader: trader.into(), side, price, lots, fills: Vec::new() })
}

fn first_release(dir: &str) -> racelog::Result<()> {
    let (logger, mut batch) = (Logger::open(dir)?, Batch::new());
    logger.declare(ORDER, &FirstOrder::declaration("order")?)?;
    logger.declare_key::<u64>(ORDER)?;
    logger.declare(LAST_ID, &LastId::declaration("last_id")?)?;
    let order =
        FirstOrder { quantity: 10, price: Decimal(10_000), side: Side::Sell, trader: "eve".into() };
    batch.put_record(ORDER, 1, &order)?;
    batch.put_record(LAST_ID, "", &LastId { id: 1 })?;
    logger.commit(&mut batch)?;
    logger.close()
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let (dir, is_mirrored) = match &arguments[..] {
        [_, dir] => (dir, false),
        [_, dir, mode] if mode == "mirrored" => (dir, true),
        [_, dir, mode] if mode == "first-release" => return Ok(first_release(dir)?),
        _ => return Err("usage: order_book DIR [mirrored | first-release]".into()),
    };
    let (mut book, mut batch) = (Book::default(), Batch::new());
    let logger = take_over(dir, &mut book)?;
    logger.declare(ORDER, &Order::declaration("order")?)?;
    logger.declare_key::<u64>(ORDER)?;
    logger.declare(POSITION, &Position::declaration("position")?)?;
    logger.declare(TRADE, &Trade::declaration("trade")?)?;
    logger.declare(LAST_ID, &LastId::declaration("last_id")?)?;

    for line in stdin().lines() {
        let order = parse(&line?).ok_or("expected buy or sell, a trader, lots and a price")?;
        book.place(order, &mut batch)?;
        // It now survives a kill. For a power cut as well, pass the ticket to `wait_durable`.
        let ticket = logger.commit(&mut batch)?;
        if is_mirrored {
            logger.wait_cursor("standby", ticket, Duration::from_secs(60))?;
        }
        println!("placed {}", book.last_id);
    }
    for (id, Order { trader, side, price, lots, fills }) in &book.orders {
        println!("order {id}: {trader} {side:?} {lots} at {price}, filled {fills:?}");
    }
    book.positions.iter().for_each(|(trader, lots)| println!("position {trader}: {lots}"));
    Ok(logger.close()?)
}

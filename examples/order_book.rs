//! An order book that no crash leaves with half a fill, and its hot standby.
//!
//!     printf 'buy ann 5 101\nsell bob 8 100\n' | cargo run --example order_book DIR
//!
//! It reads `buy` or `sell`, a trader, lots and a price, and ends by printing the book. If DIR has a writer
//! already, it stands by, and takes over when that one ends or dies.

use std::collections::BTreeMap;
use std::{error::Error, fmt, io::stdin, time::Duration};

use racelog::schema::{Declaration, Encoding};
use racelog::{Batch, Entry, ErrorKind, Log, Logger, Semantic, Type};

const ORDER: Type = Type(1);
const POSITION: Type = Type(2);
const TRADE: Type = Type(3);
const LAST_ID: Type = Type(4);

struct Order {
    /// 1 to buy, and -1 to sell.
    sign: i64,
    trader: String,
    lots: i64,
    price: i64,
}

impl Order {
    fn parse(line: &str) -> Option<Self> {
        let [side, trader, lots, price] = Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        let sign = [("buy", 1), ("sell", -1)].iter().find(|(name, _)| *name == side)?.1;
        let number = |text: &str| text.parse::<u32>().ok().map(i64::from);
        Some(Self { sign, trader: trader.into(), lots: number(lots)?, price: number(price)? })
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = if self.sign > 0 { "buy" } else { "sell" };
        write!(f, "{side} {} {} {}", self.trader, self.lots, self.price)
    }
}

#[derive(Default)]
struct Book {
    orders: BTreeMap<u64, Order>,
    positions: BTreeMap<String, i64>,
    last_id: u64,
}

fn put(
    batch: &mut Batch,
    kind: Type,
    key: impl ToString,
    value: impl ToString,
) -> racelog::Result<()> {
    Ok(batch.put(kind, key.to_string().as_bytes(), value.to_string().as_bytes())?)
}

impl Book {
    /// Matches a new order. All that it changes goes into `batch`.
    fn place(&mut self, mut order: Order, batch: &mut Batch) -> racelog::Result<()> {
        self.last_id += 1;
        put(batch, LAST_ID, "", self.last_id)?;
        let (sign, limit) = (order.sign, order.sign * order.price);
        while order.lots > 0 {
            let offers = self.orders.iter_mut().filter(|(_, other)| other.sign != sign);
            let best = offers.min_by_key(|(_, other)| sign * other.price);
            let Some((&id, other)) = best.filter(|(_, other)| sign * other.price <= limit) else {
                break;
            };
            let lots = order.lots.min(other.lots);
            batch.append(TRADE, format!("{lots} at {}", other.price).as_bytes())?;
            for party in [&mut order, &mut *other] {
                party.lots -= lots;
                let position = self.positions.entry(party.trader.clone()).or_default();
                *position += party.sign * lots;
                put(batch, POSITION, &party.trader, position)?;
            }
            if other.lots > 0 {
                put(batch, ORDER, id, other)?;
            } else {
                batch.delete(ORDER, id.to_string().as_bytes())?;
                self.orders.remove(&id);
            }
        }
        if order.lots > 0 {
            put(batch, ORDER, self.last_id, &order)?;
            self.orders.insert(self.last_id, order);
        }
        Ok(())
    }

    fn apply(&mut self, entry: Entry<'_>) -> Option<()> {
        let key = str::from_utf8(entry.key().unwrap_or_default()).ok()?;
        let value = str::from_utf8(entry.payload()).ok()?;
        match entry.kind() {
            ORDER if entry.is_delete() => _ = self.orders.remove(&key.parse().ok()?),
            ORDER => _ = self.orders.insert(key.parse().ok()?, Order::parse(value)?),
            POSITION => _ = self.positions.insert(key.into(), value.parse().ok()?),
            LAST_ID => self.last_id = value.parse().ok()?,
            _ => {}
        }
        Some(())
    }
}

impl Semantic for Book {
    fn entry(&mut self, entry: Entry<'_>) -> racelog::Result<()> {
        let foreign =
            || racelog::Error::new(ErrorKind::InvalidArgument, "the log is no order book");
        self.apply(entry).ok_or_else(foreign)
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

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, dir] = &arguments[..] else { return Err("usage: order_book DIR".into()) };
    let (mut book, mut batch) = (Book::default(), Batch::new());
    let logger = take_over(dir, &mut book)?;
    for (kind, name) in
        [(ORDER, "order"), (POSITION, "position"), (TRADE, "trade"), (LAST_ID, "last_id")]
    {
        logger.declare(kind, &Declaration::new(name, Encoding::Text)?)?;
    }

    for line in stdin().lines() {
        let order =
            Order::parse(&line?).ok_or("expected buy or sell, a trader, lots and a price")?;
        book.place(order, &mut batch)?;
        // To survive a power cut as well, pass the ticket that this returns to `wait_durable`.
        logger.commit(&mut batch)?;
        println!("placed {}", book.last_id);
    }
    book.orders.iter().for_each(|(id, order)| println!("order {id}: {order}"));
    book.positions.iter().for_each(|(trader, lots)| println!("position {trader}: {lots}"));
    Ok(logger.close()?)
}

//! Reads the log from the cursor on, hands its entries to the sender, and decides how to go on after a halt.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::Duration;

use racelog::{
    Entry, ErrorKind, GapCause, Item, Log, Offset, Query, Reach, Result, Type, Withheld,
};

use crate::record::RecordMaker;
use crate::refusal::RefusedEntry;
use crate::sender::{Halt, Sender};
use crate::{Event, Shipment, Shipped};

/// How long a follower sleeps on the log before it looks at the producer: with records on their way, and without.
const BUSY_WAIT: Duration = Duration::from_millis(20);
const IDLE_WAIT: Duration = Duration::from_millis(500);
const RECONNECT_DELAY: Duration = Duration::from_secs(1);

impl Shipment {
    /// Ships the log in `dir` from the cursor on, until its end or until `stop` returns true.
    ///
    /// However it ends, the cursor stands before the first entry that Kafka has not acknowledged. An entry that Kafka
    /// refuses is an error of kind `Refused`, and brokers that stay away are one of kind `TimedOut`.
    pub fn run(
        &self,
        dir: &Path,
        stop: &dyn Fn() -> bool,
        report: &mut dyn FnMut(Event<'_>),
    ) -> Result<Shipped> {
        let log = Log::open(dir)?;
        let mut shipper = Shipper {
            shipment: self,
            dir,
            sender: Sender::new(self, log.cursor(&self.cursor)?, stop, report)?,
            records: RecordMaker::new(log.id(), self.format, self.topic.is_shared()),
            topics: HashMap::new(),
            refused: None,
            withheld: Withheld::new(Reach::Durable),
        };
        drop(log);
        let (interrupted, sender) = (shipper.ship()?, shipper.sender);
        Ok(Shipped { entries: sender.acknowledged, position: sender.position(), interrupted })
    }
}

struct Shipper<'a> {
    shipment: &'a Shipment,
    dir: &'a Path,
    sender: Sender<'a>,
    records: RecordMaker,
    topics: HashMap<Type, String>,
    /// An entry that Kafka is known to refuse. The entries before it are still shipped.
    refused: Option<RefusedEntry>,
    withheld: Withheld,
}

/// Why reading ended.
enum ReadEnd {
    End,
    /// Retention deleted these entries before they were read.
    Overtaken(Range<Offset>),
}

impl Shipper<'_> {
    /// Returns whether it was interrupted.
    fn ship(&mut self) -> Result<bool> {
        let mut batch_records = None;
        loop {
            let outcome = self.pass();
            self.sender.commit()?;
            match outcome {
                Ok(()) => return Ok(false),
                Err(Halt::Interrupted) => return Ok(true),
                Err(Halt::Failed(error)) => return Err(error),
                // Smaller batches either pass, or end in a batch of the one entry that is at fault.
                Err(Halt::Refused(RefusedEntry { code, .. }, records @ 2..))
                    if batch_records != Some(1) =>
                {
                    let fewer = records.min(batch_records.unwrap_or(records)).div_ceil(4);
                    if batch_records.replace(fewer).is_none() {
                        self.sender.say(&format!(
                            "Kafka refuses a batch: {code}; going on with smaller batches"
                        ));
                    }
                }
                Err(Halt::Refused(refusal, _)) => {
                    if self.sender.position() == Some(refusal.sent.resume) {
                        return Err(refusal.to_error(&self.shipment.topic));
                    }
                    self.refused = Some(refusal);
                }
                Err(Halt::Stale) => {}
                Err(Halt::Broken(code)) => {
                    self.sender.say(&format!(
                        "the producer failed: {code}; starting again from the cursor"
                    ));
                    thread::sleep(RECONNECT_DELAY);
                }
            }
            self.sender.reconnect(batch_records)?;
        }
    }

    /// All that one producer sends.
    fn pass(&mut self) -> Result<(), Halt> {
        let mut missed = None;
        loop {
            let log = Log::open(self.dir)?;
            self.records.learn(log.ancestry());
            if let Some(range) = missed.take() {
                self.send_changes(&log, range)?;
            } else if self.sender.unsent.is_none() && log.has_expired_parts() {
                match self.send_state(&log) {
                    // Retention has moved on meanwhile.
                    Err(Halt::Failed(error)) if error.kind() == ErrorKind::Expired => continue,
                    outcome => outcome?,
                }
            }
            match self.send_log(log)? {
                ReadEnd::End => return self.sender.drain(),
                ReadEnd::Overtaken(range) => missed = Some(range),
            }
        }
    }

    /// Sends what is still live of the expired entries, under their own offsets.
    fn send_state(&mut self, log: &Log) -> Result<(), Halt> {
        self.sender.say(&format!(
            "the log before {} has expired; shipping the state it left",
            log.start()
        ));
        let mut state =
            log.state_at_start(&Query { from: Some(log.start()), ..Query::default() })?;
        while let Some(item) = state.next()? {
            match item {
                Item::Entry(entry) => self.send(entry)?,
                Item::Gap(gap) => self.sender.tell(Event::Gap(gap)),
            }
        }
        self.sender.unsent = Some(log.start());
        Ok(())
    }

    /// Sends the puts and deletes that retention has kept of the entries that were missed.
    fn send_changes(&mut self, log: &Log, missed: Range<Offset>) -> Result<(), Halt> {
        let mut changes = log.expired_changes(missed.clone())?;
        self.sender.say(match changes.has_all_deletes() {
            true => "shipping the puts and deletes among them",
            false => {
                "shipping the puts among them; deletes may be lost, and Kafka then keeps those keys"
            }
        });
        while let Some(item) = changes.next()? {
            match item {
                Item::Entry(entry) => self.send(entry)?,
                Item::Gap(gap) => self.sender.tell(Event::Gap(gap)),
            }
        }
        self.sender.unsent = Some(missed.end);
        Ok(())
    }

    fn send_log(&mut self, log: Log) -> Result<ReadEnd, Halt> {
        // What was sent of the expired entries may end within a batch, whose part is there all the same.
        if let Some(unsent) = self.sender.unsent.filter(|&unsent| unsent < log.start()) {
            self.sender.unsent = Some(log.batch_offset(unsent)?);
        }
        // What is not durable could be lost here in a power cut, and Kafka would then hold more than the log.
        let mut reader = log.read(&Query {
            from: self.sender.unsent,
            reach: Reach::Durable,
            ..Query::default()
        })?;
        if let Some(notice) = self.withheld.notice(&log) {
            self.sender.say(&notice);
        }
        drop(log);
        let (skip, skipped) = (&self.shipment.skip, RefCell::new(BTreeSet::new()));
        // The reader leaves those entries out, so that a batch ends with the last that is sent.
        let is_wanted = |entry: &Entry<'_>| {
            let offset = entry.offset().filter(|offset| skip.contains(offset));
            offset.inspect(|&offset| _ = skipped.borrow_mut().insert(offset)).is_none()
        };
        loop {
            let item = reader.next_where(is_wanted)?;
            skipped.take().into_iter().try_for_each(|offset| self.leave_out(offset))?;
            match item {
                Some(Item::Entry(entry)) => self.send(entry)?,
                Some(Item::Gap(gap)) => {
                    self.sender.tell(Event::Gap(gap));
                    // One without an end is only recorded here, from the log that this one is a copy of.
                    if let (GapCause::Expired, Some(from), Some(to)) = (gap.cause, gap.from, gap.to)
                    {
                        self.sender.unsent = Some(from);
                        return Ok(ReadEnd::Overtaken(from..to));
                    }
                }
                None => {
                    self.sender.unsent = Some(reader.position());
                    if !self.shipment.follow {
                        return Ok(ReadEnd::End);
                    }
                    self.sender.tick()?;
                    // Somebody may be waiting for the cursor.
                    let is_idle = self.sender.is_idle() && self.sender.has_committed_all();
                    if !reader.wait(if is_idle { IDLE_WAIT } else { BUSY_WAIT })?
                        && is_idle
                        && let Some(notice) = self.withheld.look_again(reader.position())
                    {
                        self.sender.say(&notice);
                    }
                    self.records.learn(reader.ancestry());
                }
            }
        }
    }

    /// The cursor misses the rest of its batch too, whose one ticket is that of its last entry.
    fn leave_out(&mut self, offset: Offset) -> Result<()> {
        self.sender.say(&format!("leaving out the entry at {offset}, as asked"));
        let log = Log::open(self.dir)?;
        if offset >= log.start() {
            let from = Some(log.batch_offset(offset)?);
            let mut reader = log.read(&Query { from, ..Query::default() })?;
            while matches!(reader.next()?, Some(Item::Entry(entry)) if !entry.ends_batch()) {}
            self.sender.skip(offset..reader.position());
        }
        Ok(())
    }

    fn send(&mut self, entry: Entry<'_>) -> Result<(), Halt> {
        let offset = entry.offset().expect("a durable entry has an offset");
        let resume = entry.batch_offset().unwrap_or(offset);
        self.sender.unsent = Some(resume);
        self.records.count(entry);
        if self.shipment.skip.contains(&offset) {
            return Ok(self.leave_out(offset)?);
        }
        if let Some(refusal) = self.refused.filter(|refusal| refusal.sent.offset == offset) {
            self.sender.drain()?;
            return Err(Halt::Refused(refusal, 1));
        }
        let kind = entry.kind();
        let topic = self.topics.entry(kind).or_insert_with(|| self.shipment.topic.name_for(kind));
        self.sender.send(topic, [resume, offset], kind, self.records.make(entry, offset))
    }
}

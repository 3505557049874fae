//! The headers that some link types have in the byte order of the machine that captured them.
//!
//! Only the capture file tells that order, and a log keeps no file. So it holds them all little-endian.

const LINUX_SLL: u16 = 113;
const PFLOG: u16 = 117;
const USB_LINUX: u16 = 189;
const USB_LINUX_MMAPPED: u16 = 220;
const NFLOG: u16 = 239;
const LINUX_SLL2: u16 = 276;

/// Turns the fields that libpcap turns, as far as the packet has them.
pub fn to_little_endian(link_type: u16, data: &mut [u8]) {
    match link_type {
        LINUX_SLL => socket_can(data, 14, 16),
        LINUX_SLL2 => socket_can(data, 0, 20),
        PFLOG => pflog(data),
        USB_LINUX => usb(data),
        USB_LINUX_MMAPPED => usb_mmapped(data),
        NFLOG => nflog(data),
        _ => {}
    }
}

/// Reverses neighbouring fields of these widths, the first of which is at `start`.
fn turn(data: &mut [u8], mut start: usize, widths: &[usize]) {
    for width in widths {
        let Some(field) = data.get_mut(start..start + width) else { return };
        field.reverse();
        start += width;
    }
}

fn socket_can(data: &mut [u8], protocol_at: usize, frame_at: usize) {
    match data.get(protocol_at..protocol_at + 2) {
        // CAN and CAN FD: the id.
        Some([0, 0x0c | 0x0d]) => turn(data, frame_at, &[4]),
        // CAN XL: the priority, two single bytes, the length and the acceptance field.
        Some([0, 0x0e]) => turn(data, frame_at, &[4, 1, 1, 2, 4]),
        _ => {}
    }
}

/// The user and process ids of the packet and of its rule. The header begins with its own length.
fn pflog(data: &mut [u8]) {
    let header_bytes = data.first().map_or(0, |&length| data.len().min(length.into()));
    turn(&mut data[..header_bytes], 44, &[4; 4]);
}

fn is_isochronous(usb: &[u8]) -> bool {
    usb.get(9) == Some(&0)
}

/// The kernel's `usbmon_packet`.
fn usb(data: &mut [u8]) {
    turn(data, 0, &[8, 1, 1, 1, 1, 2, 1, 1, 8, 4, 4, 4, 4]);
    if is_isochronous(data) {
        turn(data, 40, &[4; 2]);
    }
}

/// Four more fields, of which the last counts the isochronous descriptors that follow.
fn usb_mmapped(data: &mut [u8]) {
    usb(data);
    turn(data, 48, &[4; 4]);
    if let (true, Some(&[a, b, c, d])) = (is_isochronous(data), data.get(60..64)) {
        let count = u32::from_le_bytes([a, b, c, d]) as usize;
        data[64..].chunks_mut(16).take(count).for_each(|descriptor| turn(descriptor, 0, &[4; 3]));
    }
}

/// The length and type of each attribute, in version 0.
fn nflog(data: &mut [u8]) {
    let [_family, 0, _, _, attributes @ ..] = data else { return };
    let mut start = 0;
    while let Some(&[high, low, _, _]) = attributes.get(start..start + 4) {
        turn(attributes, start, &[2; 2]);
        match usize::from(u16::from_be_bytes([high, low])) {
            0 => return,
            length => start += length.next_multiple_of(4),
        }
    }
}

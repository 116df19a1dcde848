//! The board controller (MCU) of the X5000 and the A1222, which the Amiga reaches over an internal serial line.

use super::BoardSetup;

/// The unit of serial.device that leads to the MCU.
pub const MCU_UNIT: u32 = 1;
/// The baud rate of that unit, which uses 8 bits, no parity and 1 stop bit.
pub const MCU_BAUD: u32 = 38_400;

/// The MCU's response to one command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum McuAnswer {
    /// It sends these bytes, which end in LF.
    Reply(Vec<u8>),
    /// It does not answer.
    Silence,
    /// It cuts the power. The caller does that, with [`crate::MachineModel::cut_power`].
    PowerOff,
}

impl BoardSetup {
    /// The answer to one whole line, such as `#t` and LF. A line that ends in CR and LF is not understood.
    pub fn ask_mcu(&self, line: &[u8]) -> McuAnswer {
        if self.mcu_silent {
            return McuAnswer::Silence;
        }
        let Some(soc) = self.board.soc() else { return McuAnswer::Silence };
        let &[b'#', command, b'\n'] = line else { return McuAnswer::Silence };

        let degrees = |value: &i8| format!("{}{:02X}", if *value < 0 { '-' } else { '+' }, value.unsigned_abs());
        let fields: String = match command {
            b't' => soc.temperatures.iter().map(degrees).collect(),
            b'v' => soc.centivolts.iter().map(|value| format!("{:02X}{:02X}", value / 100, value % 100)).collect(),
            b'f' => format!("{:02X}{:04X}", soc.fan_pwm, soc.fan_rpm),
            b's' => return McuAnswer::PowerOff,
            _ => return McuAnswer::Silence,
        };
        McuAnswer::Reply(format!("${}{fields}\n", char::from(command)).into())
    }
}

//! Points and rectangles, in pixels.

use std::ops::{Add, Sub};

use serde::Deserialize;

/// A position, or a distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "[i16; 2]")]
pub struct Point {
    /// Grows to the right.
    pub x: i32,
    /// Grows downwards.
    pub y: i32,
}

impl Point {
    /// The point at `x`, `y`.
    pub const fn new(x: i32, y: i32) -> Self {
        Self { x, y }
    }
}

impl From<[i16; 2]> for Point {
    fn from([x, y]: [i16; 2]) -> Self {
        Self::new(x.into(), y.into())
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x.saturating_add(other.x), self.y.saturating_add(other.y))
    }
}

impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x.saturating_sub(other.x), self.y.saturating_sub(other.y))
    }
}

/// A box. It is empty unless both sides are positive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "[i16; 4]")]
pub struct Rect {
    /// The first column.
    pub left: i32,
    /// The first row.
    pub top: i32,
    /// The number of columns.
    pub width: i32,
    /// The number of rows.
    pub height: i32,
}

impl From<[i16; 4]> for Rect {
    fn from(numbers: [i16; 4]) -> Self {
        let [left, top, width, height] = numbers.map(i32::from);
        Self { left, top, width, height }
    }
}

impl Rect {
    /// The box with this corner and size.
    pub const fn new(left: i32, top: i32, width: i32, height: i32) -> Self {
        Self { left, top, width, height }
    }

    /// The top left corner.
    pub fn origin(self) -> Point {
        Point::new(self.left, self.top)
    }

    /// The middle.
    pub fn centre(self) -> Point {
        self.origin() + Point::new(self.width / 2, self.height / 2)
    }

    /// The first column to the right of the box.
    pub fn right(self) -> i32 {
        self.left.saturating_add(self.width)
    }

    /// The first row below the box.
    pub fn bottom(self) -> i32 {
        self.top.saturating_add(self.height)
    }

    /// Whether `point` is inside.
    pub fn contains(self, point: Point) -> bool {
        (self.left..self.right()).contains(&point.x) && (self.top..self.bottom()).contains(&point.y)
    }

    /// The same box, shifted by `by`.
    pub fn moved(self, by: Point) -> Self {
        let corner = self.origin() + by;
        Self { left: corner.x, top: corner.y, ..self }
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        let (left, top) = (self.left.max(other.left), self.top.max(other.top));
        let (right, bottom) = (self.right().min(other.right()), self.bottom().min(other.bottom()));
        Self::new(left, top, right.saturating_sub(left).max(0), bottom.saturating_sub(top).max(0))
    }

    /// The smallest box that contains both.
    pub(crate) fn union(self, other: Self) -> Self {
        let (left, top) = (self.left.min(other.left), self.top.min(other.top));
        Self::new(left, top, self.right().max(other.right()) - left, self.bottom().max(other.bottom()) - top)
    }

    /// The box shrunk by `by` pixels on each side. A negative value grows it.
    pub(crate) fn inset(self, by: i32) -> Self {
        Self::new(self.left + by, self.top + by, self.width - 2 * by, self.height - 2 * by)
    }

    /// The point inside the box that is nearest to `point`.
    pub(crate) fn nearest_point(self, point: Point) -> Point {
        Point::new(point.x.min(self.right() - 1).max(self.left), point.y.min(self.bottom() - 1).max(self.top))
    }
}

//! The two macros that declare message types.

/// Declares message structs, with their wire encoding and their schema. A field's doc comment becomes its description
/// in the schema.
///
/// `field: Type = value` gives a field a default and makes it optional. `field: u32 as hex` marks an address or a
/// register, which is also shown in hexadecimal.
///
/// Records gain fields over time, so build them with `..Default::default()`.
#[macro_export]
macro_rules! record {
    ($(
        $(#[doc = $doc:literal])*
        $visibility:vis struct $name:ident {$(
            $(#[doc = $field_doc:literal])+
            $field:ident: $type:ty $(as $notation:ident)? $(= $default:expr)?,
        )*}
    )*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Debug, PartialEq)]
        $visibility struct $name {$(
            $(#[doc = $field_doc])+
            pub $field: $type,
        )*}

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::record!(@first $($default,)? Default::default()),)* }
            }
        }

        // A record without fields uses none of the variables.
        #[allow(unused_mut, unused_assignments)]
        impl $crate::wire::Record for $name {
            const FIELDS: &'static [$crate::schema::FieldInfo] = &[$(
                $crate::schema::FieldInfo {
                    name: $crate::schema::plain_name(stringify!($field)),
                    description: concat!($($field_doc),+).trim_ascii(),
                    shape: &<$type as $crate::wire::Wire>::SHAPE,
                    is_hex: $crate::record!(@is_hex $($notation)?),
                    default: $crate::record!(
                        @first $(Some(|out| <$type as $crate::wire::Wire>::put(&$default, out)),)? None
                    ),
                },
            )*];

            fn put_fields(&self, out: &mut $crate::wire::Vec<u8>) {
                // Trailing fields that hold their default are left out. `end` is the end of the last field to keep.
                let mut end = out.len();
                $(
                    $crate::wire::Wire::put(&self.$field, out);
                    if $crate::record!(@first $(<$type as PartialEq>::ne(&self.$field, &$default),)? true) {
                        end = out.len();
                    }
                )*
                out.truncate(end);
            }

            fn take_fields(
                reader: &mut $crate::wire::WireReader<'_>,
            ) -> ::core::result::Result<Self, $crate::wire::WireError> {
                // A field with a default takes that default if the message ends before it.
                let record = Self {$(
                    $field: $crate::record!(
                        @first
                        $(if reader.is_empty() { $default } else { $crate::wire::Wire::take(reader)? },)?
                        $crate::wire::Wire::take(reader)?
                    ),
                )*};
                reader.finish()?;
                Ok(record)
            }
        }

        impl $crate::wire::Wire for $name {
            const SHAPE: $crate::schema::Shape = $crate::schema::Shape::Record(<Self as $crate::wire::Record>::FIELDS);

            fn put(&self, out: &mut $crate::wire::Vec<u8>) {
                $crate::wire::put_nested(out, |out| $crate::wire::Record::put_fields(self, out));
            }

            fn take(reader: &mut $crate::wire::WireReader<'_>) -> ::core::result::Result<Self, $crate::wire::WireError> {
                $crate::wire::Record::take_fields(&mut reader.nested()?)
            }
        }
    )*};
    (@is_hex hex) => { true };
    (@is_hex) => { false };
    // Expands to its first argument. `@first $(a,)? b` thus gives `a` for a field with a default, and otherwise `b`.
    (@first $chosen:expr $(, $other:expr)?) => { $chosen };
}

/// Declares enums that can gain values. Each is a number on the wire, so a value from a newer version still decodes.
#[macro_export]
macro_rules! named {
    ($(
        $(#[doc = $doc:literal])*
        $visibility:vis enum $name:ident {$(
            $(#[doc = $value_doc:literal])*
            $constant:ident = $number:literal $text:literal,
        )*}
    )*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        $visibility struct $name(pub u32);

        impl $name {
            $($(#[doc = $value_doc])* pub const $constant: Self = Self($number);)*

            /// Every value that this version knows, with its name.
            pub const NAMES: &'static [(u32, &'static str)] = &[$(($number, $text)),*];

            /// The name that people use; `unknown` for a value from a newer version.
            pub fn name(self) -> &'static str {
                Self::NAMES.iter().find(|(number, _)| *number == self.0).map_or("unknown", |(_, name)| name)
            }
        }

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl $crate::wire::Wire for $name {
            const SHAPE: $crate::schema::Shape = $crate::schema::Shape::Named(Self::NAMES);

            fn put(&self, out: &mut $crate::wire::Vec<u8>) {
                $crate::wire::Wire::put(&self.0, out);
            }

            fn take(reader: &mut $crate::wire::WireReader<'_>) -> ::core::result::Result<Self, $crate::wire::WireError> {
                <u32 as $crate::wire::Wire>::take(reader).map(Self)
            }
        }
    )*};
}

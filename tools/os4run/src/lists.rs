//! Exec's doubly linked lists, in guest memory.

use crate::abi::*;
use crate::calls::{Result, violation};
use crate::memory::Memory;

const MAX_NODES: usize = 100_000;

impl Memory {
    pub fn new_list(&self, list: u32) -> Result<()> {
        self.set_all(list, &[(List::lh_Head, List::lh_Tail.at(list)), (List::lh_Tail, 0), (List::lh_TailPred, list)])
    }

    pub fn first_node(&self, list: u32) -> Result<Option<u32>> {
        let head = self.get(list, List::lh_Head)?;
        Ok((self.get(head, Node::ln_Succ)? != 0).then_some(head))
    }

    pub fn add_tail(&self, list: u32, node: u32) -> Result<()> {
        self.insert_before(List::lh_Tail.at(list), node)
    }

    /// Adds a node after all those of at least its priority.
    pub fn enqueue(&self, list: u32, node: u32) -> Result<()> {
        let priority = |node| self.get(node, Node::ln_Pri).map(|byte| byte as i8);
        let own = priority(node)?;
        let lower = self.find_node(list, |other| Ok(priority(other)? < own))?;
        self.insert_before(lower.unwrap_or(List::lh_Tail.at(list)), node)
    }

    pub fn remove_node(&self, node: u32) -> Result<()> {
        let (before, after) = (self.get(node, Node::ln_Pred)?, self.get(node, Node::ln_Succ)?);
        if self.get(before, Node::ln_Succ)? != node || self.get(after, Node::ln_Pred)? != node {
            return violation!("the node at {} is on no list", self.describe(node));
        }
        self.set(before, Node::ln_Succ, after)?;
        self.set(after, Node::ln_Pred, before)
    }

    pub fn find_name(&self, list: u32, name: &[u8]) -> Result<Option<u32>> {
        self.find_node(list, |node| match self.get(node, Node::ln_Name)? {
            0 => Ok(false),
            text => Ok(self.string(text)? == name),
        })
    }

    pub fn find_node(&self, list: u32, mut wanted: impl FnMut(u32) -> Result<bool>) -> Result<Option<u32>> {
        let mut node = self.get(list, List::lh_Head)?;
        for _ in 0..MAX_NODES {
            match self.get(node, Node::ln_Succ)? {
                0 => return Ok(None),
                _ if wanted(node)? => return Ok(Some(node)),
                next => node = next,
            }
        }
        violation!("the list at {} has no end", self.describe(list))
    }

    fn insert_before(&self, after: u32, node: u32) -> Result<()> {
        let before = self.update(after, Node::ln_Pred, |_| node)?;
        self.set_all(node, &[(Node::ln_Succ, after), (Node::ln_Pred, before)])?;
        self.set(before, Node::ln_Succ, node)
    }
}

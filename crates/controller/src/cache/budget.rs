//! A map that drops what was used longest ago when it outgrows a number of bytes.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

pub struct Budgeted<K, V> {
    entries: HashMap<K, Held<V>>,
    by_last_use: BTreeMap<u64, K>,
    clock: u64,
    spent: usize,
    budget: usize,
}

struct Held<V> {
    value: V,
    bytes: usize,
    last_use: u64,
}

impl<K: Clone + Eq + Hash, V: Clone> Budgeted<K, V> {
    pub fn new(budget: usize) -> Self {
        Budgeted { entries: HashMap::new(), by_last_use: BTreeMap::new(), clock: 0, spent: 0, budget }
    }

    pub fn get(&mut self, key: &K) -> Option<V> {
        let held = self.remove(key)?;
        self.insert(key.clone(), held.value.clone(), held.bytes);
        Some(held.value)
    }

    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        self.remove(&key);
        while self.spent + bytes > self.budget
            && let Some(oldest) = self.by_last_use.values().next().cloned()
        {
            self.remove(&oldest);
        }
        self.clock += 1;
        self.spent += bytes;
        self.by_last_use.insert(self.clock, key.clone());
        self.entries.insert(key, Held { value, bytes, last_use: self.clock });
    }

    pub fn retain(&mut self, keep: impl Fn(&K) -> bool) {
        let dropped: Vec<K> = self.entries.keys().filter(|key| !keep(key)).cloned().collect();
        dropped.iter().for_each(|key| drop(self.remove(key)));
    }

    fn remove(&mut self, key: &K) -> Option<Held<V>> {
        let held = self.entries.remove(key)?;
        self.by_last_use.remove(&held.last_use);
        self.spent -= held.bytes;
        Some(held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let mut map = Budgeted::new(10);
        map.insert("a", 1, 4);
        map.insert("b", 2, 4);
        map.get(&"a");
        map.insert("c", 3, 4);
        assert_eq!([map.get(&"a"), map.get(&"b"), map.get(&"c")], [Some(1), None, Some(3)]);
    }
}

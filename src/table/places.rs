//! Where in its file each row of a table was.

/// Rows that follow each other in the file as they do in the table.
#[derive(Clone, Copy, Debug)]
struct Run {
    start: usize,
    place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    /// From 1, counting rows that were dropped after reading.
    pub row: usize,
    /// From 1, in a file that has lines.
    pub line: Option<usize>,
}

impl Run {
    fn place(&self, row: usize) -> Place {
        let further = row - self.start;
        Place { row: self.place.row + further, line: self.place.line.map(|line| line + further) }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Places {
    runs: Vec<Run>,
    pub rows: usize,
}

impl Places {
    /// Adds rows that follow each other, from this place on.
    pub fn extend(&mut self, place: Place, rows: usize) {
        if self.runs.last().is_none_or(|run| run.place(self.rows) != place) {
            self.runs.push(Run { start: self.rows, place });
        }
        self.rows += rows;
    }

    pub fn get(&self, row: usize) -> Place {
        self.runs[self.runs.partition_point(|run| run.start <= row) - 1].place(row)
    }
}

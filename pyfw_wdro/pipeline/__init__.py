"""Oracle → method → decision → certificate."""

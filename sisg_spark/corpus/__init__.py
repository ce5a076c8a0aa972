"""From rows of text to shuffled word ids. Each function here is part of an executor task."""

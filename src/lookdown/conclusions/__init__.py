"""Everything that turns figures into conclusions. Reports and the terminal only present them."""

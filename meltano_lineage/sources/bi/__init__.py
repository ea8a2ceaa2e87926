"""What the sources that read a BI server share. It is no source itself."""

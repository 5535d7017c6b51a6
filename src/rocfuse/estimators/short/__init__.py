"""Rules short enough to read and sign: an OR of ANDs of simple conditions."""

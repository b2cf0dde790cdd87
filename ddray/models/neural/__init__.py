"""The LSTM models."""

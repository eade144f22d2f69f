"""Mirrors, checkouts, trees and changes."""

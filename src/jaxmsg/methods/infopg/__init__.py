"""InfoPG (Konan, Seraj and Gombolay 2022)."""

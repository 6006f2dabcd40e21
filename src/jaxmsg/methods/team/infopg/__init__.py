"""InfoPG and Adv. InfoPG (Konan, Seraj and Gombolay 2022)."""

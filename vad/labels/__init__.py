"""What people say is in each video: class folders, spreadsheets and UCF-Crime's files."""
